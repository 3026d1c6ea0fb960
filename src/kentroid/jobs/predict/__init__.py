"""`kentroid predict`: label the rows of a file with a saved model of any kind."""
