"""Networks: where the nodes are, and who can hear whom."""
