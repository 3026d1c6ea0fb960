"""A text file, compressed or not, as pieces of UTF-8."""

import bz2
import codecs
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import Any

import chardet
import numpy as np

from kentroid.errors import InputError
from kentroid.tables.facts import Fact

Progress = Callable[[int, int], object]

PIECE_BYTES = 4 << 20
# A few names are too little text to tell every encoding from every other.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252")
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_CELL_BREAKS = bytes.maketrans(b',;\t\r"', b"\n" * 5)


def utf8_pieces(
    file: BufferedReader, source: str, encoding: str | None, facts: list[Fact], progress: Progress | None
) -> Iterator[bytes]:
    decoder = None if encoding is None else _decoder(encoding)
    line, first = 1, True
    for piece in _pieces(file, source, progress):
        # Until a byte says otherwise, every encoding that is guessed reads the same.
        if decoder is None and not (piece.isascii() and not (first and b"\0" in piece)):
            encoding = _guess(piece, source)
            decoder = _decoder(encoding)
            facts.insert(0, Fact("encoding", {"encoding": encoding}))
        if decoder is not None:
            try:
                text = decoder.decode(piece, final=not piece)
            except UnicodeDecodeError as error:
                line += error.object[: error.start].count(b"\n")
                advice = "Name the encoding with --encoding." if piece else "The file seems to be cut short."
                raise InputError(f"{source}, line {line}: this is not {encoding} text. {advice}") from error
            piece = (text.removeprefix("\ufeff") if first else text).encode(errors="replace")
        line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
        first = False
        if piece:
            yield piece


def _pieces(file: BufferedReader, source: str, progress: Progress | None) -> Iterator[bytes]:
    """The last one is empty."""
    start, size = file.peek(8), os.fstat(file.fileno()).st_size
    stream = next((unpack(file) for magic, unpack in _COMPRESSIONS.items() if start.startswith(magic)), file)
    try:
        while piece := stream.read(PIECE_BYTES):
            # Ending with a line lets the encoding be guessed from whole characters.
            yield piece + stream.readline(PIECE_BYTES)
            if progress and size:
                progress(file.tell(), size)
    except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{source} is damaged or cut short: {error}.") from error
    yield b""


def _guess(piece: bytes, source: str) -> str:
    # chardet reads only so far, and most of a table is digits that tell it nothing.
    if b"\0" not in piece[:4096] and not piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        cells = dict.fromkeys(
            cell for cell in piece.translate(_CELL_BREAKS).split(b"\n") if not cell.isascii()
        )
        piece = b"\n".join(cells) or piece
    encoding = chardet.detect(piece, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(
            f"{source} is not text, nor an Excel or Parquet file. If it is text, give --encoding."
        )
    return encoding


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs that are not of text
        return codecs.getincrementaldecoder(encoding)()
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known text encoding. Try utf-8, gbk or cp1252.") from error
