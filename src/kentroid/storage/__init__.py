"""Model files, array files, and the writing of any file whole or not at all."""
