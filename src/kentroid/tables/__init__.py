"""Tables as people save them: read once, understood column by column, and written back as typed."""

from kentroid.tables.column import Column
from kentroid.tables.facts import Fact
from kentroid.tables.frames import from_frame
from kentroid.tables.options import ReadOptions
from kentroid.tables.reading import open_lines, open_table
from kentroid.tables.table import Table, unused_name
from kentroid.tables.workbook_output import check_fits_excel
from kentroid.tables.writing import write_batches, write_labels, write_table

__all__ = [
    "Column",
    "Fact",
    "ReadOptions",
    "Table",
    "check_fits_excel",
    "from_frame",
    "open_lines",
    "open_table",
    "unused_name",
    "write_batches",
    "write_labels",
    "write_table",
]
