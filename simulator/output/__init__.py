"""Result folders, and what goes in them."""
