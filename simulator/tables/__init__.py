"""Users' files as columns. It knows nothing of networks."""
