"""What the libraries that read Parquet and workbooks will hold, worked out before they do."""

import re
from collections.abc import Iterable
from zipfile import ZipFile

from kentroid.tables.sheet_markup import column_of

#: Writers cut pages at about this size, unless their first page shows otherwise.
_USUAL_PAGE_BYTES = 1 << 20
#: DuckDB holds a page packed and unpacked, and several copies of the text of a vector of rows.
_PAGE_COPIES, _TEXT_COPIES, _NUMBER_BYTES = 2.2, 8, 20
VECTOR_ROWS, _FEWEST_ROWS = 2048, 512
#: In Thrift: a page's type, unpacked size, packed size, checksum if any, and number of values.
_PAGE_HEADER = re.compile(
    rb"\x15.\x15(N)\x15N(?:\x15N)?.\x15(N)".replace(b"N", rb"[\x80-\xff]*[\0-\x7f]"), re.S
)
#: What calamine holds for each byte of a workbook's parts. Binary ones spend fewer bytes on a cell.
_XML_COPIES, _BINARY_COPIES = 3, 12
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>')
_START_BYTES = 1 << 20

#: A column's largest chunk: its file, unpacked bytes and values, and where its dictionary and data begin.
Chunk = tuple[str, int, int, int | None, int]
LARGEST_CHUNKS = """
    SELECT unnest(arg_max(
        (file_name, total_uncompressed_size, num_values, dictionary_page_offset, data_page_offset),
        total_uncompressed_size
    )) FROM parquet_metadata({}) GROUP BY path_in_schema
"""


def parquet_bytes(chunks: Iterable[Chunk]) -> int:
    """For each thread that scans."""
    total = 0.0
    for path, size, count, *starts in chunks:
        pages = [(size, count), *(_page(path, start) for start in starts if start)]
        page = max(min(size, _USUAL_PAGE_BYTES), *(each for each, _ in pages[1:]), 0)
        value = max(_NUMBER_BYTES, *(each / max(values, 1) for each, values in pages))
        rows = min(count, VECTOR_ROWS)
        total += _PAGE_COPIES * page + _TEXT_COPIES * max(rows * value, _FEWEST_ROWS * _NUMBER_BYTES)
    return int(total)


def _page(path: str, start: int) -> tuple[int, int]:
    """Its unpacked bytes and its values. Damage is left for DuckDB to report."""
    with open(path, "rb") as file:
        file.seek(max(start, 0))
        found = _PAGE_HEADER.match(file.read(32))
    return (_integer(found[1]), _integer(found[2])) if found else (0, 0)


def _integer(varint: bytes) -> int:
    return sum((byte & 0x7F) << 7 * at for at, byte in enumerate(varint)) >> 1


def workbook_bytes(archive: ZipFile | None, file_bytes: int) -> int:
    if archive is None:
        return _BINARY_COPIES * file_bytes
    copies = {"xml": _XML_COPIES, "bin": _BINARY_COPIES}
    return sum(copies.get(part.filename[-3:], 0) * part.file_size for part in archive.infolist())


def workbook_columns(archive: ZipFile) -> int:
    """The most that the first rows of any .xlsx sheet reach."""
    letters: set[bytes] = set()
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as sheet:
                letters.update(_FILLED_CELL.findall(sheet.read(_START_BYTES)))
    return max((column_of(each.decode()) + 1 for each in letters), default=0)
