"""What a sentence model asks for besides its graph, in the files that sentence-transformers writes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta

from kentroid.support.errors import InputError

MODULES, GENERAL, TRANSFORMER = (
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
)
USUAL_POOLING = "1_Pooling/config.json"
SETTINGS_FILES = (MODULES, GENERAL, TRANSFORMER, "config.json", "*/config.json")

Pooling = Literal["mean", "cls", "lasttoken"]
#: The modes that can be run. A sum over the root of the length points where the mean does.
POOLINGS: dict[str, Pooling] = {
    "mean": "mean",
    "mean_sqrt_len_tokens": "mean",
    "cls": "cls",
    "lasttoken": "lasttoken",
}
#: The older spelling has a flag for each mode.
MODE_OF_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
#: After the pooling, these leave a vector's direction alone.
HARMLESS_MODULES = ("Normalize", "Dropout")


@dataclass(frozen=True)
class SentenceSettings:
    """How a text goes into the graph, and its token vectors become one. Part of the model format."""

    pooling: Pooling = "mean"
    #: Put before every text.
    prompt: str = ""
    lower_case: bool = False
    #: Keep only this many leading coordinates.
    width: Annotated[int, Meta(ge=1)] | None = None

    @classmethod
    def asked_for(cls, folder: Path, source: str) -> Self:
        general, pooling = _read(folder / GENERAL), _pooling_config(folder, source)
        prompt = general["prompts"][name] if (name := general.get("default_prompt_name")) else ""
        if prompt and not pooling.get("include_prompt", True):
            raise _refusal(source, "leaves its prompt out of the pooling")
        lower_case = bool(_read(folder / TRANSFORMER).get("do_lower_case"))
        return cls(_mode(pooling, source), prompt or "", lower_case, general.get("truncate_dim"))

    @classmethod
    def when_not_stored(cls, folder: Path) -> Self:
        """Those that the centres of a model file without settings were found under."""
        return cls("cls" if _read(folder / USUAL_POOLING).get("pooling_mode_cls_token") else "mean")

    def prepared(self, text: str) -> str:
        return (self.prompt + text).lower() if self.lower_case else self.prompt + text


def _pooling_config(folder: Path, source: str) -> dict[str, Any]:
    if modules := _read(folder / MODULES):
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - set(HARMLESS_MODULES):
            raise _refusal(source, f"has the modules {', '.join(kinds)} in {MODULES}")
        name = Path(modules[1]["path"], "config.json")
        if not (folder / name).is_file():
            raise InputError(f"The sentence model {source} lacks {name}, which says how it pools its tokens.")
        return _read(folder / name)
    if (folder / USUAL_POOLING).is_file():
        return _read(folder / USUAL_POOLING)
    # In a model that predicts the next token, only the last has seen the whole text.
    config = _read(folder / "config.json")
    is_causal = (config.get("architectures") or [""])[0].endswith("ForCausalLM")
    return {"pooling_mode": "lasttoken" if is_causal and config.get("is_causal", True) else "mean"}


def _mode(config: dict[str, Any], source: str) -> Pooling:
    asked = config.get("pooling_mode") or [mode for flag, mode in MODE_OF_FLAG.items() if config.get(flag)]
    modes = [asked] if isinstance(asked, str) else asked or ["mean"]
    if len(modes) > 1 or modes[0] not in POOLINGS:
        raise _refusal(source, f"asks for the pooling {' + '.join(map(repr, modes))}")
    return POOLINGS[modes[0]]


def _refusal(source: str, cause: str) -> InputError:
    return InputError(
        f"The sentence model {source} {cause}, which kentroid cannot reproduce. "
        "Choose one that is a transformer with mean, cls or lasttoken pooling, and no further layer."
    )


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path} of the sentence model is not JSON: {error}.") from error
