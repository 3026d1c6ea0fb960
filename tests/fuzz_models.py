"""Edit a stored model at random: one value of its header, or one of its arrays."""

import json

import numpy as np

VALUES = [None, True, 0, -1, 2, 10**30, 1e308, 1e-320, float("nan"), "", "x", "{0}", [], [0], ["x"], [[]], {}]
ARRAY_EDITS = [
    lambda array: array[:0],
    lambda array: array[:1],
    lambda array: array.T,
    lambda array: array.ravel(),
    lambda array: array * 0,
    lambda array: -array,
    lambda array: array * np.nan,
    lambda array: array * np.inf,
    lambda array: array.astype(bool),
    lambda array: array.astype(np.int8),
    lambda array: array.astype(np.float16),
    lambda array: np.concatenate([array, array]),
]


def places(node, trail=()):
    """Each container and key in a JSON value. Of a long list, only the start."""
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key, (*trail, key)
        if isinstance(node[key], dict | list):
            yield from places(node[key], (*trail, key))


def write_edited(source, target, rng):
    """Returns what was edited."""
    arrays = dict(np.load(source))
    header = json.loads(arrays.pop("header").tobytes())
    if rng.random() < 0.15:
        edit = name, at = rng.choice(list(arrays)), rng.integers(len(ARRAY_EDITS))
        with np.errstate(all="ignore"):
            arrays[name] = ARRAY_EDITS[at](arrays[name])
    else:
        node, key, trail = (found := list(places(header)))[rng.integers(len(found))]
        if (at := rng.integers(len(VALUES) + 1)) < len(VALUES):
            node[key], edit = VALUES[at], (*trail, VALUES[at])
        else:
            del node[key]
            edit = (*trail, "deleted")
    np.savez(target, **arrays, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    return edit
