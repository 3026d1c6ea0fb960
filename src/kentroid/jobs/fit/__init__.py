"""`kentroid fit`, which hands a table to `segments` and an array to `arrays`."""
