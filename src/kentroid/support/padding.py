"""Pad text to a width on a terminal, where a Chinese character takes two cells."""

from rich.cells import cell_len


def flush_right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text
