"""How many rows of each stratum each part gets, and which ones."""
