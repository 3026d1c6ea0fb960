"""What calamine, which gives only values, does not tell of an .xlsx sheet.

That is which cells show 42 as 00042, as is usual for identifiers, and which formulas have no saved result.
"""

import re
from collections import defaultdict
from typing import IO, Any
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

_STYLES, _BOOK, _LINKS = "xl/styles.xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_PADDED = re.compile(r"(0{2,})(?:_.|;.*)?")
_PLACE = re.compile(r"([A-Z]+)(\d+)")
_START_BYTES = 1 << 18


Padding = dict[int, list[tuple[int, int]]]
"""For each row, counted from 1, the columns of such cells, counted from 0, with their digits."""


def padded_cells(archive: ZipFile, sheet: str) -> Padding:
    if not {_STYLES, _BOOK, _LINKS} <= set(archive.namelist()) or not (styles := _padded_styles(archive)):
        return {}
    with _open_sheet(archive, sheet) as file:
        return _cells_in_styles(file, styles)


def uncalculated_columns(archive: ZipFile, sheet: str) -> set[int]:
    """Those, counted from 0, whose first rows have formulas that a program wrote and nothing has run."""
    if not {_BOOK, _LINKS} <= set(archive.namelist()):
        return set()
    try:
        with _open_sheet(archive, sheet) as file:
            start = file.read(_START_BYTES)
    except (KeyError, StopIteration):  # calamine has found the sheet where we do not
        return set()
    if not re.search(rb"[<:]f[ >]", start):
        return set()
    parser: Any = ElementTree.XMLPullParser()
    parser.feed(start)
    return {
        column_of(place[1])
        for _, cell in parser.read_events()
        if cell.find("{*}f") is not None
        and not cell.findtext("{*}v")
        and cell.get("t") != "str"  # whose result may be the empty text
        and (place := _PLACE.fullmatch(cell.get("r", "")))
    }


def _open_sheet(archive: ZipFile, sheet: str) -> IO[bytes]:
    entry = next(e for e in _parsed(archive, _BOOK).iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(e.attrib["Target"] for e in _parsed(archive, _LINKS) if e.get("Id") == link)
    return archive.open(target[1:] if target.startswith("/") else f"xl/{target}")


def column_of(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


def _parsed(archive: ZipFile, name: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(name))


def _padded_styles(archive: ZipFile) -> dict[str, int]:
    styles = _parsed(archive, _STYLES)
    digits = {
        format.get("numFmtId"): len(match[1])
        for format in styles.iterfind("{*}numFmts/{*}numFmt")
        if (match := _PADDED.fullmatch(format.get("formatCode", "")))
    }
    formats = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): digits[format] for index, format in enumerate(formats) if format in digits}


def _cells_in_styles(file: IO[bytes], styles: dict[str, int]) -> Padding:
    found = defaultdict(list)

    def note(tag: str, attributes: dict[str, str]) -> None:
        if attributes.get("s") in styles and (place := _PLACE.fullmatch(attributes.get("r", ""))):
            found[int(place[2])].append((column_of(place[1]), styles[attributes["s"]]))

    parser = expat.ParserCreate()
    parser.StartElementHandler = note
    parser.ParseFile(file)
    return found
