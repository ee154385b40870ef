"""The search that balances groups, labels and several columns at once."""
