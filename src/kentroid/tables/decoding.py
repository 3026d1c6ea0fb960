"""A text file, compressed or not, as pieces of UTF-8."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from itertools import chain
from typing import Any

import chardet
import numpy as np

from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES
from kentroid.tables.facts import Fact

Progress = Callable[[int, int], object]

# A few names are too little text to tell every encoding from every other.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "gb18030",
    "cp1252",
)
# Digits and repeats tell chardet nothing, and would drown the few words that do.
_TELLING_WORD = re.compile(rb"[A-z]{0,12}[\0\x80-\xff][^,;\t\n]*[,;\t\n]?")
_SAMPLE_BYTES = 128 << 10
_BEYOND_ASCII = re.compile(r"[^\0-\x7f][^\0-@]{0,7}")
_COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def utf8_pieces(
    file: BufferedReader, source: str, encoding: str | None, facts: list[Fact], progress: Progress | None
) -> Iterator[bytes]:
    """Without an `encoding`, chardet names one from the first piece."""
    pieces = _pieces(file, source, progress)
    start = next(pieces)
    unreported = encoding is None
    if encoding is None:
        words = b"".join(dict.fromkeys(_TELLING_WORD.findall(_telling_lines(start))))
        encoding = chardet.detect(words, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(
                f"{source} is not text, nor an Excel or Parquet file. If it is text, give --encoding."
            )
    decoder, line = _decoder(encoding), 1
    for piece in chain([start], pieces):
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            line += error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
            advice = "Name the encoding with --encoding." if piece else "The file seems to be cut short."
            raise InputError(f"{source}, line {line}: this is not {encoding} text. {advice}") from error
        text = text.removeprefix("\ufeff") if piece is start else text
        if unreported and not text.isascii() and (word := _BEYOND_ASCII.search(text)):
            # The example lets the user see a wrong guess at once.
            facts.insert(0, Fact("encoding", {"encoding": encoding, "text": word[0]}))
            unreported = False
        if encoding != "utf-8":
            piece = text.encode(errors="replace")
        elif piece is start:
            piece = piece.removeprefix(codecs.BOM_UTF8)
        line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
        if piece:
            yield piece


def _telling_lines(piece: bytes) -> bytes:
    """An even sample of the lines that have a telling word. The regular expression is too slow for all."""
    signed = np.frombuffer(piece, np.int8)
    bounds = np.r_[0, np.flatnonzero(signed[:-1] == ord("\n")) + 1, len(piece)]
    lines = np.flatnonzero(np.minimum.reduceat(signed, bounds[:-1]) <= 0) if piece else bounds[:0]
    lines = lines[:: np.diff(bounds)[lines].sum() // _SAMPLE_BYTES + 1]
    return b"".join(piece[bounds[line] : bounds[line + 1]] for line in lines.tolist())


def _pieces(file: BufferedReader, source: str, progress: Progress | None) -> Iterator[bytes]:
    """The last one is empty."""
    size, unpack = os.fstat(file.fileno()).st_size, _COMPRESSIONS.get(os.path.splitext(source)[1].lower())
    stream = unpack(file) if unpack else file
    try:
        while piece := stream.read(SIZES.table_piece_bytes):
            yield piece + stream.readline(SIZES.table_piece_bytes)
            if progress and size:
                progress(file.tell(), size)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{source} is damaged or cut short: {error}.") from error
    yield b""


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs that are not of text
        return codecs.getincrementaldecoder(encoding)()
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known text encoding. Try utf-8, gbk or cp1252.") from error
