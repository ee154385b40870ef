"""Helpers that know nothing of tables or splits."""
