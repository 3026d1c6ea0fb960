"""Write the demo's pictures and its table."""

from itertools import count
from pathlib import Path

from kentroid import plot
from kentroid.jobs.demo.customers import write_customers
from kentroid.jobs.demo.starts import SETS, StartComparison, compare_starts, draw_comparisons, write_animation
from kentroid.storage.atomic import staged_results

PICTURE, ANIMATION, TABLE = "starts.png", "animation.gif", "customers.csv"


def unused_folder() -> Path:
    folders = (Path(f"kentroid-demo-{number}" if number > 1 else "kentroid-demo") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def write_demo(folder: Path, lang: str, force: bool) -> list[StartComparison]:
    with staged_results(folder, (PICTURE, ANIMATION, TABLE), [], force) as stage:
        comparisons = [compare_starts(name) for name in SETS]
        plot.save(draw_comparisons(comparisons), stage / PICTURE)
        write_animation(stage / ANIMATION)
        write_customers(stage / TABLE, lang)
    return comparisons
