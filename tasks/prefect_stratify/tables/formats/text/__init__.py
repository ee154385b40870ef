"""What CSV and JSON Lines share."""
