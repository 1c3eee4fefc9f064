"""One module per suite. Each has PARTS: its measurements by name, which run independently."""
