"""`kentroid anomalies`: the rows of a file that fit no cluster."""
