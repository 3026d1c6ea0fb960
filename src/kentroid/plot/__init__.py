"""Pictures of clusterings.

Each function draws on `ax`, or else on a new pyplot figure, and returns it. `lang="zh"` labels it in Chinese.
Matplotlib is imported only when something is drawn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kentroid.plot.animation import animate as animate
    from kentroid.plot.files import check_target as check_target
    from kentroid.plot.files import save as save
    from kentroid.plot.rows import clusters as clusters
    from kentroid.plot.rows import seeding as seeding
    from kentroid.plot.scores import comparison as comparison
    from kentroid.plot.scores import convergence as convergence
    from kentroid.plot.scores import k_curves as k_curves
    from kentroid.plot.scores import silhouettes as silhouettes

_HOMES = {
    "animate": "animation",
    "check_target": "files",
    "save": "files",
    "clusters": "rows",
    "seeding": "rows",
    "convergence": "scores",
    "comparison": "scores",
    "k_curves": "scores",
    "silhouettes": "scores",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # The reports use this package's colours, and must not pay for matplotlib.
    if name not in _HOMES:
        raise AttributeError(f"module 'kentroid.plot' has no attribute {name!r}")
    return getattr(import_module(f"kentroid.plot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
