"""JSON Lines, with a column for each key. Nested objects give names such as address.city."""

import json
import operator
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES
from kentroid.tables.grid import Grid, check_width
from kentroid.tables.sheet import Sheet
from kentroid.tables.splitting import Splitter
from kentroid.tables.store import Store

MAX_ARRAY_BYTES = 256 << 20
MAX_RARE_KEYS = 2000
_KEY = re.compile(rb'"([^"]*)":')


# Numbers stay as they were typed, and are told from strings by being bytes.
_decode = json.JSONDecoder(
    parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode, strict=False
).decode
_CONSTANTS = {None: "", True: "true", False: "false"}


def read_json(pieces: Iterator[bytes], source: str, store: Store) -> Sheet:
    start = next(pieces, b"")
    array = start.lstrip().startswith(b"[")
    names: dict[str, None] = {}
    grids, batch, batch_bytes, longest = [], [], 0, 0
    pieces = chain([start], pieces)
    for line, size, record in _array_items(pieces, source, store) if array else _lines(pieces, source):
        if not isinstance(record, dict):
            raise InputError(
                f'{source}, {"item" if array else "line"} {line}: expected an object, like {{"age": 30}}.'
            )
        if not {dict, list}.isdisjoint(map(type, record.values())):
            record = dict(_flattened(record))
        if not record.keys() <= names.keys():
            longest = max(longest, len(record))
            names |= dict.fromkeys(record)
            check_width(len(names), source)
            store.allowance.admit(source, columns=len(names), row_bytes=size)
            if len(names) > max(MAX_RARE_KEYS, 50 * longest):
                raise InputError(
                    f"{source} has over {len(names) - 1:,} different keys, but no object has more than "
                    f"{longest}. Each key is a column, so names and identifiers must be values, not keys."
                )
        batch.append((line, record))
        batch_bytes += size
        if (
            len(batch) * len(names) >= SIZES.table_grid_cells // 4
            or batch_bytes >= 2 * SIZES.table_piece_bytes
        ):
            grids.append(_grid(batch, list(names)).kept_in(store))
            batch, batch_bytes = [], 0
    if not names:
        raise InputError(f"{source} is empty.")
    grids.append(_grid(batch, list(names)))
    # A key may first appear on the last line, so the width is known only now.
    widened = (grids.pop(0).widened(len(names)) for _ in range(len(grids)))
    return Sheet(source, "json" if array else "jsonl", list(names), len(names), widened)


def _lines(pieces: Iterator[bytes], source: str) -> Iterator[tuple[int, int, Any]]:
    """Each record, after its number and its size."""
    for split in Splitter(source, "", quotes=False).split(pieces, 1):
        grid = split.grid
        for line, text in zip(grid.lines[:].tolist(), grid.strings(np.arange(len(grid))), strict=True):
            yield line, len(text), _parsed(text, line, source)


def _array_items(pieces: Iterator[bytes], source: str, store: Store) -> Iterator[tuple[int, int, Any]]:
    kept, size, held, keys = [], 0, 0, 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_ARRAY_BYTES:
            raise InputError(
                f"{source} is one JSON array of over {MAX_ARRAY_BYTES >> 20} MB. Use JSON Lines."
            )
        keys = keys or len(set(_KEY.findall(piece, 0, 1 << 20)))
        # It is parsed whole: copies of the text, and a Python object for each value and each record.
        held += (3 if piece.isascii() else 8) * len(piece) + 80 * piece.count(b",") + 200 * piece.count(b"{")
        kept.append(store.keep(np.frombuffer(piece, np.uint8)))
    store.allowance.admit(source, columns=keys, reader_bytes=held)
    items = _parsed(b"".join(piece[:].data for piece in kept).decode(), 1, source)
    return ((number, size // len(items), item) for number, item in enumerate(items, 1))


def _parsed(text: str, line: int, source: str) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {line + error.lineno - 1}, character {error.colno}: this is not valid JSON "
            f"({error.msg}). Each line must hold one whole object."
        ) from error
    except RecursionError as error:
        raise InputError(f"{source}, line {line}: the JSON is nested too deeply.") from error


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, _dumped(value)
        else:
            yield prefix + key, value


def _dumped(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_dumped, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dumped(key)}: {_dumped(item)}" for key, item in value.items()) + "}"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def _grid(batch: list[tuple[int, dict[str, Any]]], names: list[str]) -> Grid:
    values: list[Any] = [*chain.from_iterable(map(record.get, names) for _, record in batch)]
    cells = [
        value if type(value) is bytes else _CONSTANTS.get(value, value).encode(errors="replace")
        for value in values
    ]
    grid = Grid.of_bytes(cells, len(names), [line for line, _ in batch])
    return replace(grid, native=np.fromiter(map(operator.is_, cells, values), bool, len(cells)))
