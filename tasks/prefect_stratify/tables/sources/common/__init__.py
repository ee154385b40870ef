"""What several kinds of source are built from. No kind imports another kind."""
