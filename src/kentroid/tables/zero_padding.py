"""The cells of an .xlsx sheet that show 42 as 00042, as is usual for identifiers and postcodes.

calamine gives values without their formats, so this one format is looked up in the file itself.
"""

import re
from collections import defaultdict
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

_STYLES, _BOOK, _LINKS = "xl/styles.xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_PADDED = re.compile(r"(0{2,})(?:_.|;.*)?")
_PLACE = re.compile(r"([A-Z]+)(\d+)")


Padding = dict[int, list[tuple[int, int]]]
"""For each row, counted from 1, the columns of such cells, counted from 0, with their digits."""


def padded_cells(archive: ZipFile, sheet: str) -> Padding:
    if not {_STYLES, _BOOK, _LINKS} <= set(archive.namelist()) or not (styles := _padded_styles(archive)):
        return {}
    entry = next(e for e in _parsed(archive, _BOOK).iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(e.attrib["Target"] for e in _parsed(archive, _LINKS) if e.get("Id") == link)
    with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as file:
        return _cells_in_styles(file, styles)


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
            column = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(place[1])))
            found[int(place[2])].append((column - 1, styles[attributes["s"]]))

    parser = expat.ParserCreate()
    parser.StartElementHandler = note
    parser.ParseFile(file)
    return found
