"""Message traces: recording, replaying, querying and printing them."""
