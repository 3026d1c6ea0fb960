"""Segments of a prepared table: fitting them, placing rows in them, and describing them."""
