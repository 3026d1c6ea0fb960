"""What `choose_k` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kentroid.kernels.arrays import Array
from kentroid.support.wording import Wording


@dataclass(frozen=True, eq=False)
class KChoice:
    """A number of clusters, with the reasons for it."""

    k: int
    #: Up to three others, the best first.
    runners_up: tuple[int, ...]
    method: str
    #: That the k clusters are really separate: "strong", "weak" or "none".
    evidence: str
    #: Why this k: "separated", "overlapping", "no_structure", "distinct_rows", "below_range", or a named
    #: method's "score".
    basis: str
    #: How many groups of the clusters have clear gaps in between, and how many clusters are a few outliers.
    groups: int
    strays: int
    #: Another k that shows faint signs of structure, if any does.
    hint: int | None
    #: Whether a better k may lie outside the range that was tried.
    at_edge: bool
    #: The heaviest first. They are fitted on `rows_used` of the `rows`.
    centers: Array = field(repr=False)
    rows: int = field(repr=False)
    rows_used: int = field(repr=False)
    #: Each k tried, and every score along them; NaN where one is not defined.
    ks: Array = field(repr=False)
    scores: dict[str, Array] = field(repr=False)
    #: The k that each method would choose.
    picks: dict[str, int] = field(repr=False)
    #: The number of clusters that the rows form, if that is under `k_min`.
    k_below: int | None = None

    @property
    def weak(self) -> bool:
        return self.evidence != "strong"

    @property
    def deciding(self) -> str:
        """The score whose curve best shows why this k."""
        return "sse" if self.method in ("auto", "elbow") else self.method

    @property
    def reason(self) -> str:
        return self.explain()

    def explain(self, lang: str = "en") -> str:
        """One sentence on why this k, in "en" or "zh"."""
        say, opening = Wording(lang, Path(__file__).with_name("reasons.toml")), self.basis
        if opening == "no_structure" and self.k > 1:
            opening = "no_structure_cut"
        method = say(self.method) if opening == "score" else ""
        parts = [say(opening, k=self.k, count=self.k, method=method)]
        if self.strays:
            parts.append(say("strays", count=self.strays))
        if self.evidence == "weak" or self.evidence == "none" and opening == "score" and self.k > 1:
            parts.append(say(self.evidence))
        if self.hint:
            parts.append(say("hint", k=self.hint))
        if self.at_edge and opening != "below_range" and self.k in self.ks[[0, -1]]:
            parts.append(say("lower_edge" if self.k == self.ks[0] else "upper_edge"))
        if self.k_below:
            parts.append(say("k_below", k=self.k_below))
        return "".join(parts) + say("end")

    def __str__(self) -> str:
        return self.reason

    @property
    def table(self) -> list[dict[str, float]]:
        """A record for each k, with every score. `pandas.DataFrame` takes it as it is."""
        return [
            {"k": int(k)} | {name: float(values[at]) for name, values in self.scores.items()}
            for at, k in enumerate(self.ks)
        ]

    def plot(self, ax: Any = None, lang: str = "en") -> Any:
        """Draw the scores against k, and return the matplotlib axes."""
        from kentroid import plot

        return plot.k_curves(self, lang=lang, ax=ax)
