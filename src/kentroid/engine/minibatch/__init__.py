"""Mini-batch k-means (Sculley, 2010): each centre is the running mean of the rows that it has drawn."""
