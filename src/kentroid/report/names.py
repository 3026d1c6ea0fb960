"""Name each segment after what sets it apart."""

import math
from collections import Counter
from collections.abc import Sequence

from kentroid.report.facts import Column, Segment, Trait
from kentroid.report.formats import shorten
from kentroid.report.page import wording_of
from kentroid.wording import Wording

#: Effects, in standard deviations, that are worth a mention, and that are worth a "very".
NOTABLE, EXTREME = 0.35, 1.5
USUAL_PARTS, MOST_PARTS = 2, 4


def leading(traits: Sequence[Trait]) -> list[Trait]:
    """One trait for each column, strongest first."""
    known = [trait for trait in traits if math.isfinite(trait.effect)]
    chosen: dict[str, Trait] = {}
    for trait in sorted(known, key=lambda trait: (not _is_main_category(trait), -abs(trait.effect))):
        chosen.setdefault(trait.column, trait)
    return sorted(chosen.values(), key=lambda trait: -abs(trait.effect))


def _is_main_category(trait: Trait) -> bool:
    # "Mostly Asia" says more than "rarely Europe".
    return trait.category is not None and trait.value > 0.5 and trait.effect >= NOTABLE


def segment_names(segments: Sequence[Segment], columns: Sequence[Column], lang: str) -> list[str]:
    """Names that differ from each other, in as few words as that takes."""
    t = wording_of("table", lang)
    dates = {column.name for column in columns if column.kind == "date"}
    phrases = [
        [
            _phrase(trait, trait.column in dates, t)
            for trait in leading(s.traits)
            if abs(trait.effect) >= NOTABLE
        ]
        for s in segments
    ]
    parts = [own[:USUAL_PARTS] for own in phrases]
    for length in range(USUAL_PARTS + 1, MOST_PARTS + 1):
        uses = Counter(map(frozenset, parts))
        parts = [own[:length] if uses[frozenset(p)] > 1 else p for p, own in zip(parts, phrases, strict=True)]
    plain = t("average" if len(segments) > 1 else "everything")
    names = [_capital(t("comma").join(own) or plain, lang) for own in parts]
    repeats = Counter(names)
    return [
        f"{name} ({segment.cluster})" if repeats[name] > 1 else name
        for name, segment in zip(names, segments, strict=True)
    ]


def _phrase(trait: Trait, is_date: bool, t: Wording) -> str:
    above = trait.effect > 0
    if trait.category is not None:
        key = (
            "rarely"
            if not above
            else "only"
            if trait.value >= 0.95
            else "mostly"
            if trait.value > 0.5
            else "often"
        )
    elif is_date:
        key = "late" if above else "early"
    else:
        key = ("very_" if abs(trait.effect) >= EXTREME else "") + ("high" if above else "low")
    return t(
        key,
        column=shorten(trait.column.replace("_", " ").strip(), 30),
        category=shorten(trait.category or "", 24),
    )


def _capital(name: str, lang: str) -> str:
    # A Chinese name starts with a column's own name, which must stay as typed.
    return name[:1].upper() + name[1:] if lang == "en" else name
