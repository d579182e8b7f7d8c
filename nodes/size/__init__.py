"""Anonymous nodes count themselves."""
