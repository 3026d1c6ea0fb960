"""The report on a table's segments."""

import math
import re
from pathlib import Path

import numpy as np

from kentroid.jobs.common.assignment import Trait
from kentroid.jobs.segments.report import PAGE, drawing, verdict
from kentroid.jobs.segments.report.facts import Row, Segment, TableFacts
from kentroid.jobs.segments.report.names import NOTABLE, leading, segment_names, shown_effect
from kentroid.report import formats

#: What one page can usefully show. The result files hold the rest.
MOST_SEGMENTS = 60
FEWEST_HEATMAP_ROWS, MOST_HEATMAP_ROWS, HEATMAP_WIDTH = 12, 40, 7
#: Rows that are not flagged only fill the list of unusual ones up to this length.
FEWEST_UNUSUAL = 5
PROFILE_LENGTH, TYPICAL_COLUMNS, MAIN_COLUMNS = 6, 3, 3
#: A column's name that ends so is likely to tell a reader which row is meant.
LABEL_NAME = re.compile(r"(\b|_)(id|no|key|name|email)$|(?-i:[a-z]I[Dd]$)|[号名称]$|^id", re.IGNORECASE)
MINUTES_A_DAY = 24 * 60
#: A number that a program wrote out in full.
LONG_FRACTION = re.compile(r"-?\d{1,6}\.\d{6,}([eE][-+]?\d+)?")


def write_report(path: Path, facts: TableFacts, lang: str = "en") -> None:
    PAGE.write(
        path,
        lang=lang,
        source=Path(facts.source).name,
        command=facts.command,
        facts=facts,
        view=TableView(facts, lang),
        drawing=drawing,
        stability_grade=verdict.stability_grade,
        shown_effect=shown_effect,
    )


class TableView:
    """Which of the facts the page shows, and in what words."""

    def __init__(self, facts: TableFacts, lang: str) -> None:
        self._facts, self._t = facts, PAGE.wording(lang)
        self._columns = {column.name: column for column in facts.columns}
        self._places = {column.name: place for place, column in enumerate(facts.columns)}
        names = segment_names(facts.segments, facts.columns, lang)
        self.names = {segment.cluster: name for segment, name in zip(facts.segments, names, strict=True)}
        self.by_size = sorted(facts.segments, key=lambda segment: -segment.size)
        self.segments = sorted(self.by_size[:MOST_SEGMENTS], key=lambda segment: segment.cluster)
        self.strength = verdict.strength(facts)
        self.why = verdict.why(facts, self._t)
        self.map = drawing.draw_map(facts.sample)
        # Where the segments lie within days of each other, the time of day tells them apart.
        apart = {t.column for s in facts.segments for t in s.traits if abs(t.value - t.usual) > 2}
        self._timed = {t.column for s in facts.segments for t in s.traits if t.value % 0.5 > 0} - apart
        self.unusual = [row for at, row in enumerate(facts.unusual) if row.is_anomaly or at < FEWEST_UNUSUAL]
        ignored = [column.name for column in facts.columns if column.kind == "ignored"]
        first = [name for name in ignored if self._places[name] == 0]
        candidates = [name for name in ignored if LABEL_NAME.search(name)] + first
        self.label_column = candidates[0] if candidates else None

        effects = np.array([[shown_effect(trait) for trait in segment.traits] for segment in self.segments])
        # A column matters if it sets many rows apart; the heatmap also keeps what marks one small segment.
        spread = np.average(effects**2, axis=0, weights=[max(s.size, 1) for s in self.segments])
        traits = self.segments[0].traits
        telling = [traits[i].column for i in np.argsort(-spread, kind="stable") if spread[i] >= NOTABLE**2]
        self.main_columns = list(dict.fromkeys(telling))[:MAIN_COLUMNS]
        peaks = abs(effects).max(axis=0)
        count = np.clip((peaks >= NOTABLE / 2).sum(), FEWEST_HEATMAP_ROWS, MOST_HEATMAP_ROWS)
        self.heatmap_rows = np.sort(np.argsort(-peaks, kind="stable")[:count])
        # Few enough segments at a time to fit on paper.
        blocks = math.ceil(len(self.segments) / HEATMAP_WIDTH)
        self.heatmap_blocks = np.array_split(np.array(self.segments), blocks)

    def share(self, segment: Segment) -> float:
        return segment.size / self._facts.rows

    def profile(self, segment: Segment) -> list[Trait]:
        # A median that equals the overall one shows the reader nothing.
        return sorted(leading(segment.traits), key=lambda trait: trait.value == trait.usual)[:PROFILE_LENGTH]

    def typical_columns(self, segment: Segment) -> list[str]:
        shown = {trait.column for trait in self.profile(segment)[:TYPICAL_COLUMNS]}
        return sorted(shown, key=self._places.__getitem__)

    def cell(self, row: Row, column: str) -> str:
        text = row.cells[self._places[column]].strip()
        if self._columns[column].kind == "number" and LONG_FRACTION.fullmatch(text):
            return f"{float(text):.6g}"
        return text or "–"

    def label(self, trait: Trait) -> str:
        column = formats.shorten(trait.column)
        if trait.category is None:
            return column
        return self._t("category_label", column=column, category=formats.shorten(trait.category, 24))

    def amount(self, trait: Trait, value: float) -> str:
        if trait.category is not None:
            return formats.percent(value)
        column = self._columns[trait.column]
        if column.kind == "date" and math.isfinite(value):
            moment = str(np.datetime64(round(value * MINUTES_A_DAY), "m"))
            return moment.replace("T", " ") if trait.column in self._timed else moment.partition("T")[0]
        return formats.amount(value, column.unit, trait.usual if value == trait.value else trait.value)

    def contrast(self, trait: Trait) -> str:
        """What an unusual row's value is set against."""
        key = "category_in_segment" if trait.category is not None else "usually"
        return self._t(key, value=self.amount(trait, trait.usual))

    def curves(self) -> dict[str, drawing.Curve]:
        if (choice := self._facts.choice) is None:
            return {}
        ks, costs = np.asarray(choice.ks), np.asarray(choice.scores["sse"], float)
        scores = {
            "cost": 100 * (costs / (costs[0] or 1)),
            "silhouette": np.asarray(choice.scores["silhouette"]),
        }
        return {
            name: curve
            for name, values in scores.items()
            if (curve := drawing.draw_curve(ks, values, choice.k))
        }
