"""The type of the centres depends on the rows' types, and not on where the rows are."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster

import kentroid


@pytest.mark.parametrize("types", ["f2 f2", "f4 f4", "f4 f2", "f4 i1", "f4 u2", "f4 i4", "i1 i1", "f4 f8"])
def test_every_back_end_follows_scikit_learn(types, tmp_path):
    frame = pd.DataFrame({f"c{at}": np.arange(20).astype(kind) for at, kind in enumerate(types.split())})
    frame.to_parquet(tmp_path / "rows.parquet")
    expected = sklearn.cluster.KMeans(2).fit(frame).cluster_centers_.dtype
    with kentroid.open(tmp_path / "rows.parquet") as streamed:
        for rows in (frame, streamed, dd.from_pandas(frame, npartitions=2)):
            assert kentroid.KMeans(2).fit(rows).cluster_centers_.dtype == expected


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_a_column_named_dtype_is_a_column(kind):
    frame = pd.DataFrame(np.arange(40, dtype=kind).reshape(20, 2), columns=["dtype", "size"])
    assert kentroid.KMeans(2).fit(frame).cluster_centers_.dtype == kind
