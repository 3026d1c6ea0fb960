"""`kentroid choose-k` and `kentroid compare`: `selection` on the rows of a file."""
