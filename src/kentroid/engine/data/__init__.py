"""Rows in memory, and what the algorithms ask of them. Shortcuts here change speed, never an answer."""
