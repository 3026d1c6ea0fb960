"""Features from a pretrained sentence model, which fastembed runs."""

import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from kentroid.models.model_file import Stored
from kentroid.preparation.cooccurrence import unit_rows
from kentroid.support.errors import InputError

GRAPHS = ("onnx/model.onnx", "model.onnx", "model_optimized.onnx")
POOLING = "1_Pooling/config.json"
#: All that is fetched of a model: a graph of arithmetic, and settings. No code and no pickle.
FILES = (
    *GRAPHS,
    "onnx/model.onnx_data",
    POOLING,
    "config.json",
    "tokenizer*.json",
    "special_tokens_map.json",
)
#: Its vector is saved, to tell later whether the sentence model is still the same. Part of the model format.
PROBE = "The parcel arrived two days late."


@dataclass(eq=False)
class SentenceModel:
    #: The name on the Hugging Face hub, or the absolute path of a folder. Nothing is opened until it is used.
    source: str
    probe: np.ndarray

    KIND = "sentence-model"

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> Self:
        folder = Path(source).expanduser()
        name = str(folder.resolve()) if folder.is_dir() else os.fspath(source)
        runner = _runner(name)
        model = cls(name, _embed(runner, [PROBE])[0])
        model.__dict__["_checked_runner"] = runner
        return model

    @property
    def width(self) -> int:
        return len(self.probe)

    @cached_property
    def _checked_runner(self) -> Any:
        runner = _runner(self.source)
        probe = _embed(runner, [PROBE])[0]
        if probe.shape != self.probe.shape or probe @ self.probe < 0.99:
            raise InputError(f"{self.source} is no longer the sentence model that the clusters came from.")
        return runner

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A row for each text, and whether the text is more than blanks."""
        filled = np.array([bool(text.strip()) for text in texts], bool)
        rows = np.zeros((len(texts), self.width), np.float32)
        if filled.any():
            rows[filled] = _embed(self._checked_runner, list(compress(texts, filled)))
        return rows, filled

    def to_stored(self) -> Stored:
        return Stored(self.KIND, {"source": self.source}, {"probe": self.probe})

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        return cls(str(stored.fields["source"]), stored.array("probe", None))


def _embed(runner: Any, texts: list[str]) -> np.ndarray:
    # Texts of like length share a batch, which saves padding.
    order = np.argsort([len(text) for text in texts], kind="stable")
    rows = np.array(list(runner.embed([texts[i] for i in order], batch_size=32)), np.float32)
    return unit_rows(rows)[np.argsort(order)]


def _runner(source: str) -> Any:
    if find_spec("fastembed") is None:
        raise InputError("A sentence model needs an extra: pip install 'kentroid[embeddings]'")
    folder = Path(source)
    if not folder.is_absolute() and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        raise InputError(
            f"The sentence model {source!r} is neither a folder nor a name on the Hugging Face hub, "
            "such as Xenova/all-MiniLM-L6-v2."
        )
    if folder.is_absolute() and not folder.is_dir():
        raise InputError(f"The folder {source} of the sentence model does not exist.")
    try:
        return _from_folder(folder if folder.is_absolute() else _download(source), source)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The hub, the tokeniser and ONNX Runtime each have errors of their own.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"Cannot load the sentence model {source}: {cause}") from error


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
        return Path(snapshot_download(name, allow_patterns=list(FILES)))


def _from_folder(folder: Path, source: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    graph = next((name for name in GRAPHS if (folder / name).is_file()), None)
    if graph is None:
        raise InputError(
            f"The sentence model {source} has no ONNX file: none of {', '.join(GRAPHS)}. "
            "Name an ONNX export of it, as Xenova/all-MiniLM-L6-v2 is one."
        )
    settings = json.loads((folder / POOLING).read_bytes()) if (folder / POOLING).is_file() else {}
    pooling = PoolingType.CLS if settings.get("pooling_mode_cls_token") else PoolingType.MEAN
    # fastembed opens only what is on its list, so each layout of a folder is put there once.
    layout = f"kentroid {pooling.name} {graph}"
    if all(model["model"] != layout for model in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(layout, pooling, True, ModelSource(hf=layout), dim=0, model_file=graph)
    return TextEmbedding(layout, cache_dir=str(folder), specific_model_path=str(folder))
