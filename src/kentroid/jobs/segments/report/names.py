"""Name each segment after what sets it apart."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kentroid.jobs.common.assignment import Trait
from kentroid.jobs.segments.report import PAGE
from kentroid.jobs.segments.report.facts import ColumnFacts, Segment
from kentroid.report.formats import shorten
from kentroid.support.wording import Wording

#: Effects, in standard deviations, that are worth a mention, and that are worth a "very".
NOTABLE, EXTREME = 0.35, 1.5
USUAL_PARTS, MOST_PARTS = 2, 4


class Phrase(NamedTuple):
    key: str
    column: str
    category: str = ""


def shown_effect(trait: Trait) -> float:
    """Effects compare means, and readers see medians. Where those two disagree, neither is stressed."""
    agreement = (trait.value - trait.usual) * trait.effect
    return trait.effect if agreement > 0 or (agreement == 0 and abs(trait.effect) >= NOTABLE) else 0.0


def leading(traits: Sequence[Trait]) -> list[Trait]:
    """One trait for each column, strongest first."""
    known = [t if shown_effect(t) else replace(t, effect=0.0) for t in traits if not math.isnan(t.value)]
    chosen: dict[str, Trait] = {}
    for trait in sorted(known, key=lambda trait: (not _is_main_category(trait), -abs(trait.effect))):
        chosen.setdefault(trait.column, trait)
    return sorted(chosen.values(), key=lambda trait: -abs(trait.effect))


def _is_main_category(trait: Trait) -> bool:
    # "Mostly Asia" says more than "rarely Europe".
    return trait.category is not None and trait.value > 0.5 and trait.effect >= NOTABLE


def segment_names(segments: Sequence[Segment], columns: Sequence[ColumnFacts], lang: str) -> list[str]:
    """Names that differ from each other, in as few words as that takes."""
    t = PAGE.wording(lang)
    dates = {column.name for column in columns if column.kind == "date"}
    notable = [[trait for trait in leading(s.traits) if abs(trait.effect) >= NOTABLE] for s in segments]
    phrases = [_varied([_phrase(trait, trait.column in dates) for trait in own]) for own in notable]
    parts = [own[:USUAL_PARTS] for own in phrases]
    for length in range(USUAL_PARTS + 1, MOST_PARTS + 1):
        uses = Counter(map(frozenset, parts))
        parts = [own[:length] if uses[frozenset(p)] > 1 else p for p, own in zip(parts, phrases, strict=True)]
    plain = t("average" if len(segments) > 1 else "everything")
    names = [_worded(own, t) or plain for own in parts]
    if lang == "en":
        # A column's own name keeps its case.
        names = [
            name if own and name.startswith(own[0].column + " =") else name[0].upper() + name[1:]
            for name, own in zip(names, parts, strict=True)
        ]
    repeats = Counter(names)
    return [
        f"{name} ({segment.cluster})" if repeats[name] > 1 else name
        for name, segment in zip(names, segments, strict=True)
    ]


def _phrase(trait: Trait, is_date: bool) -> Phrase:
    column, above = shorten(trait.column.replace("_", " ").strip()), trait.effect > 0
    if trait.category is not None:
        key = "only" if trait.value >= 0.95 else "mostly" if trait.value > 0.5 else "often"
        return Phrase(key if above else "rarely", column, shorten(trait.category, 24))
    if is_date:
        return Phrase("late" if above else "early", column)
    return Phrase(("very_" if abs(trait.effect) >= EXTREME else "") + ("high" if above else "low"), column)


def _varied(phrases: list[Phrase]) -> list[Phrase]:
    """After "purchase count", "cash advance" says more than "purchase frequency"."""
    first = set(phrases[0].column.lower().split()) if phrases else set()
    return phrases[:1] + sorted(phrases[1:], key=lambda p: not first.isdisjoint(p.column.lower().split()))


def _worded(phrases: Sequence[Phrase], t: Wording) -> str:
    """Columns that go the same way share their adjective: "high spend and orders"."""
    alike = defaultdict(list)
    for key, column, category in phrases:
        alike[key, category].append(column)
    parts = []
    for (key, category), (*others, last) in alike.items():
        columns = t("and_column").join(filter(None, [t.listed(others), last]))
        parts.append(t(key, column=columns, category=category))
    return t("comma").join(parts)
