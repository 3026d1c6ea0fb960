"""Ways to choose the first centres, one to a file."""
