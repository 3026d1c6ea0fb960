"""Pictures: fewer colours for one, and groups of many."""
