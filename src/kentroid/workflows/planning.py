"""Tell the memory budget what a command will do, so that a refusal names all that it needs."""

from functools import partial
from pathlib import Path

from kentroid.preparation.learning import most_features
from kentroid.preparation.options import PrepareOptions
from kentroid.sources.scale import Scale
from kentroid.workflows.arrays import is_array_file
from kentroid.workflows.saved_models import SavedModel


def plan_fit(scale: Scale, data: Path, k: int | None, preparing: PrepareOptions) -> None:
    scale.budget.plan_fit(k, None if is_array_file(data) else partial(most_features, preparing))


def plan_use(scale: Scale, model: SavedModel) -> None:
    scale.budget.plan_use(len(model.centers), model.width)
