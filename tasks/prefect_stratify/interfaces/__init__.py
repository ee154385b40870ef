"""The ways in from Python. Each runs the same five steps."""
