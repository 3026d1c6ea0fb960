"""From a list of events to a sparse matrix of users by items."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
from scipy import sparse

from kentroid.support.errors import InputError
from kentroid.support.identifiers import id_key


class IdColumn(NamedTuple):
    """A column of ids: for each event its place among the different ids, or -1 if it has none."""

    name: str
    codes: np.ndarray
    ids: list[Any]

    @classmethod
    def of(cls, name: str, codes: np.ndarray, spellings: list[Any]) -> Self:
        """`codes` are places among the `spellings`, or -1. An id keeps the first of its spellings."""
        place_of: dict[Any, int] = {None: -1}
        places, ids = [], list[Any]()
        for spelling in spellings:
            places.append(place_of.setdefault(id_key(spelling), len(ids)))
            if places[-1] == len(ids):
                ids.append(spelling)
        return cls(name, np.array([*places, -1], np.int32)[codes], ids)


@dataclass(frozen=True, eq=False)
class Histories:
    user: str
    item: str
    users: np.ndarray
    items: np.ndarray
    #: How much each user likes each item, from 0 to 1. A stored zero is an item seen and not liked.
    liking: sparse.csr_array

    @classmethod
    def of(cls, users: IdColumn, items: IdColumn, ratings: np.ndarray | None) -> Self:
        """Repeated events count once, with their mean rating. NaN is an event without a rating."""
        if users.name == items.name:
            raise InputError(f"The user and the item must be different columns, but both are {users.name!r}.")
        whole = (users.codes >= 0) & (items.codes >= 0)
        if not whole.any():
            raise InputError(f"No event has both a user ({users.name!r}) and an item ({items.name!r}).")
        if lacking := len(whole) - np.count_nonzero(whole):
            warnings.warn(f"Left out {lacking:,} event(s) without a user or an item.", stacklevel=3)
        (rows, user_ids), (columns, item_ids) = _in_use(users, whole), _in_use(items, whole)
        pairs, pair_of = np.unique(rows * len(item_ids) + columns, return_inverse=True)
        liking = np.ones(len(pairs)) if ratings is None else _liking(ratings[whole], pair_of)
        ends = np.searchsorted(pairs, np.arange(len(user_ids) + 1) * len(item_ids))
        matrix = (liking.astype(np.float32), pairs % len(item_ids), ends)
        shape = len(user_ids), len(item_ids)
        return cls(users.name, items.name, user_ids, item_ids, sparse.csr_array(matrix, shape))


def read_histories(events: Any, user: str, item: str, rating: str | None) -> Histories:
    """`events` is a data frame, or a mapping from names to columns."""
    names = [user, item] if rating is None else [user, item, rating]
    if not isinstance(events, Mapping):
        frame = nw.from_native(events, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise InputError(
                f"events must be a data frame or a dict of columns, not a {type(events).__name__}."
            )
        events = frame.to_dict()
    for name in names:
        if name not in events:
            raise InputError(f"events has no column {name!r}. It has {', '.join(map(repr, events))}.")
        if len(events[name]) != len(events[user]):
            raise InputError(f"The columns {user!r} and {name!r} differ in length.")
    ratings = None if rating is None else _numbers(rating, events[rating])
    return Histories.of(_coded(user, events[user]), _coded(item, events[item]), ratings)


def _values(column: Any) -> list[Any]:
    if isinstance(column, nw.Series):
        return column.to_list()
    return column.tolist() if hasattr(column, "tolist") else list(column)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value or value == ""


def _coded(name: str, column: Any) -> IdColumn:
    place_of: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(place_of.__getitem__, _values(column)), np.int64)
    return IdColumn.of(name, codes, list(place_of))


def _numbers(name: str, column: Any) -> np.ndarray:
    numbers = np.empty(len(column))
    for row, value in enumerate(_values(column)):
        try:
            numbers[row] = np.nan if _is_missing(value) else float(value)
        except (TypeError, ValueError):
            raise InputError(f"The rating {name!r} is {value!r} in row {row}, which is no number.") from None
    return numbers


def _in_use(column: IdColumn, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes = column.codes[kept]
    used = np.bincount(codes, minlength=len(column.ids)) > 0
    return (np.cumsum(used, dtype=np.int64) - 1)[codes], np.fromiter(column.ids, object)[used]


def _liking(ratings: np.ndarray, pair_of: np.ndarray) -> np.ndarray:
    """Each pair's percentile among the ratings, so that stars and play counts need no telling apart."""
    rated = ~np.isnan(ratings)
    counts = np.bincount(pair_of, rated)
    known = counts > 0
    means = np.bincount(pair_of, np.where(rated, ratings, 0))[known] / counts[known]
    if not (means > 0).any():
        raise InputError(
            "No rating is above 0, so nothing is liked. Leave the rating out to count every event."
        )
    _, level_of, ties = np.unique(means, return_inverse=True, return_counts=True)
    percentiles = (np.cumsum(ties) - ties / 2) / len(means)
    liking = np.full(len(counts), 0.5)
    liking[known] = np.where(means > 0, percentiles[level_of], 0)
    return liking
