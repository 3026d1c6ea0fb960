"""Cluster a table or an array on disk and write the results beside each other."""

from dataclasses import replace

from kentroid.jobs.arrays.fit_array import fit_array
from kentroid.jobs.predict.models import open_model
from kentroid.jobs.segments.fit_request import FitRequest, FitSummary
from kentroid.jobs.segments.fit_table import fit_table
from kentroid.jobs.segments.planning import plan_fit, refuse_misplaced_flags
from kentroid.storage.arrays import is_array_file
from kentroid.support.errors import InputError

__all__ = ["FitRequest", "FitSummary", "fit_file"]


def fit_file(request: FitRequest) -> FitSummary:
    """Anything the user should know about the result is issued as a warning."""
    refuse_misplaced_flags(request.data, request.reading, request.preparing, request.array_name)
    flags = request.preparing.flags()
    if "init" in request.options:
        flags.append("--init")
    if request.earlier and flags:
        raise InputError(f"{flags[0]} cannot go with --from, which keeps the earlier model's choices.")
    other = request.out / ("labels.csv" if is_array_file(request.data) else "labels.npy")
    if other.exists() and (request.out / "model.npz").exists():
        raise InputError(
            f"{other} is from another kind of data, and would be left stale. Choose another --out."
        )
    if request.plot:
        from kentroid import plot

        plot.check_target(request.plot, request.inputs, request.force)
    earlier = open_model(request.earlier) if request.earlier else None
    plan_fit(
        request.resources, request.data, len(earlier.centers) if earlier else request.k, request.preparing
    )
    summary, draw = (fit_array if is_array_file(request.data) else fit_table)(request, earlier)
    if not request.plot:
        return summary
    plot.save(plot.clusters(**draw, lang=request.lang), request.plot)
    return replace(summary, files=[*summary.files, request.plot])
