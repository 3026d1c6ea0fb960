"""Segmenter, saved models, and the commands fit, predict and anomalies."""

from functools import partial
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
from sklearn import cluster, metrics
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kentroid
from benchmarks.segments import USUAL_SCRIPT, customer_frame
from benchmarks.width.case import Case, command, python
from benchmarks.width.engine import groups

K, SIZES = 6, (300, 20_000, 200_000)
PIPELINE, SCRIPT = "scikit-learn pipeline", "pandas + scikit-learn script"
PREDICT_SCRIPT = """
import sys, joblib, pandas as pd
model, table = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2])
distances = model.transform(table)
table["cluster"], table["distance"] = distances.argmin(axis=1), distances.min(axis=1)
(table.nlargest(100, "distance") if sys.argv[4] == "top" else table).to_csv(sys.argv[3], index=False)
"""
ARRAY_SCRIPT = """
import sys, numpy as np
from sklearn.cluster import KMeans
np.save(sys.argv[2], KMeans(12, random_state=0).fit_predict(np.load(sys.argv[1])))
"""


def customers(rows, _=None):
    return customer_frame(rows)


def wide(columns, _):
    return pd.DataFrame(groups(1000, columns=columns)).add_prefix("x")


def many_valued(rows, _):
    """Five more categories, of 10 to 1,000 values."""
    rng = np.random.default_rng(7)
    codes = {f"c{n}": (n ** rng.random(rows)).astype(int) for n in (10, 30, 100, 300, 1000)}
    return customers(rows).assign(
        **{name: np.char.add("v", each.astype(str)) for name, each in codes.items()}
    )


def pipeline(frame, **options):
    numbers = [name for name in frame.select_dtypes("number") if name != "id"]
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), list(frame.select_dtypes(exclude="number"))),
    )
    return make_pipeline(prepare, cluster.KMeans(K, random_state=0, **options))


def profiled(frame, **options):
    """A Segmenter also tries three starts, and profiles its segments."""
    model = pipeline(frame, **({"n_init": 3} | options)).fit(frame)
    frame.groupby(model[-1].labels_).mean(numeric_only=True)
    return model


def swept(frame):
    X = pipeline(frame)[0].fit_transform(frame)
    for k in range(2, 11):
        labels = cluster.KMeans(k, random_state=0).fit_predict(X)
        metrics.silhouette_score(X, labels, sample_size=2000, random_state=0)


def fitted(rows, folder):
    """Both sides' models, and next month's rows."""
    earlier, frame = np.array_split(np.arange(2000 + rows), [2000]), customers(2000 + rows)
    earlier, frame = (frame.iloc[part] for part in earlier)
    return SimpleNamespace(
        ours=kentroid.Segmenter(K).fit(earlier), peer=profiled(earlier), frame=frame, at=folder
    )


def plain_report(given):
    from matplotlib.figure import Figure

    X, labels = given.peer[0].transform(given.frame), given.peer.predict(given.frame)
    metrics.silhouette_score(X, labels, sample_size=5000, random_state=0)
    figure = Figure()
    figure.subplots().scatter(*PCA(2).fit_transform(X[:2000]).T, c=labels[:2000])
    figure.savefig(given.at / "map.svg")
    given.frame.groupby(labels).median(numeric_only=True).to_html(given.at / "report.html")


def centers(k, folder):
    X = groups(k, columns=64)
    ours, peer = (module.KMeans(k, init=X, max_iter=1).fit(X) for module in (kentroid, cluster))
    return SimpleNamespace(ours=ours, peer=peer, at=folder)


def array_models(rows, _):
    X = groups(rows)
    ours, peer = (module.KMeans(12, random_state=0).fit(X) for module in (kentroid, cluster))
    return SimpleNamespace(ours=ours, peer=peer, X=X)


def save_and_load(given):
    given.ours.save(given.at / "model.npz")
    kentroid.load(given.at / "model.npz")


def dump_and_load(given):
    joblib.dump(given.peer, given.at / "model.pickle")
    joblib.load(given.at / "model.pickle")


def files(rows, folder):
    given = fitted(rows, folder)
    given.frame.to_csv(folder / "data.csv", index=False)
    np.save(folder / "data.npy", groups(rows))
    given.ours.save(folder / "model.npz")
    joblib.dump(given.peer, folder / "model.pickle")
    return folder


def fit_command(name, k, at):
    command("fit", at / name, "-k", k, "--out", at / "out", "--force")


def model_command(name, at):
    command(name, at / "model.npz", at / "data.csv", "--out", at / "out.csv", "--force")


def model_script(which, at):
    python("-c", PREDICT_SCRIPT, at / "model.pickle", at / "data.csv", at / "out.csv", which)


def segment(frame):
    return kentroid.Segmenter(K).fit(frame)


def with_model(name, ours, peer, peer_name=PIPELINE):
    return Case(f"Segmenter.{name}", SIZES, fitted, ours, peer, peer_name)


CASES = [
    Case("Segmenter.fit", SIZES, customers, segment, profiled, PIPELINE),
    Case(
        "Segmenter.fit, k chosen",
        SIZES,
        customers,
        lambda f: kentroid.Segmenter().fit(f),
        swept,
        "sweep of k",
    ),
    Case("Segmenter.fit, wide", (20, 200, 2000), wide, segment, profiled, PIPELINE, "columns"),
    Case("Segmenter.fit, many categories", SIZES, many_valued, segment, profiled, PIPELINE),
    with_model(
        "refit",
        lambda g: g.ours.refit(g.frame),
        lambda g: profiled(g.frame, init=g.peer[-1].cluster_centers_, n_init=1),
    ),
    with_model("predict", lambda g: g.ours.predict(g.frame), lambda g: g.peer.predict(g.frame)),
    with_model("transform", lambda g: g.ours.transform(g.frame), lambda g: g.peer[0].transform(g.frame)),
    with_model(
        "label, anomaly_score",
        lambda g: g.ours.label(g.frame),
        lambda g: g.frame.assign(cluster=(d := g.peer.transform(g.frame)).argmin(1), distance=d.min(1)),
    ),
    with_model(
        "report", lambda g: g.ours.report(g.frame, g.at / "report.html"), plain_report, "pandas + matplotlib"
    ),
    Case(
        "KMeans.anomaly_score",
        SIZES,
        array_models,
        lambda g: g.ours.anomaly_score(g.X),
        lambda g: g.peer.transform(g.X).min(axis=1),
    ),
    Case("save and load", (10, 500, 5000), centers, save_and_load, dump_and_load, "joblib", "centres"),
    Case(
        "kentroid fit",
        SIZES,
        files,
        partial(fit_command, "data.csv", K),
        lambda at: python("-c", USUAL_SCRIPT, at / "data.csv", at / "out.csv", "rows"),
        SCRIPT,
    ),
    Case(
        "kentroid fit, array",
        SIZES,
        files,
        partial(fit_command, "data.npy", 12),
        lambda at: python("-c", ARRAY_SCRIPT, at / "data.npy", at / "out.npy"),
        "scikit-learn script",
    ),
    Case(
        "kentroid predict",
        SIZES,
        files,
        partial(model_command, "predict"),
        partial(model_script, "all"),
        SCRIPT,
    ),
    Case(
        "kentroid anomalies",
        SIZES,
        files,
        partial(model_command, "anomalies"),
        partial(model_script, "top"),
        SCRIPT,
    ),
]
