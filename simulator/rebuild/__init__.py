"""What is made later from a saved folder, by way of any of the layers below."""
