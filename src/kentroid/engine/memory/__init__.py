"""The back end for rows in this process's memory. The others fetch their samples into it."""
