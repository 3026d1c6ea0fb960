"""Sentence models. The real one comes from the Hugging Face hub, if that can be reached."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import kentroid
from kentroid.support.errors import InputError
from kentroid.texts import sentence_model
from kentroid.texts.sentence_model import SentenceModel

NAME = "Xenova/all-MiniLM-L6-v2"
#: No two share a word, so only meaning can group them.
TEXTS = [
    "A puppy barks",
    "Dogs love bones",
    "Stocks fell sharply",
    "",
    "Investors sold shares",
    "My old hound",
]
pytest.importorskip("fastembed")


@pytest.fixture(scope="module")
def folder():
    try:
        return sentence_model._download(NAME)
    except OSError as error:
        pytest.skip(f"the hub is out of reach: {error}")


@pytest.fixture(scope="module")
def found(folder):
    return kentroid.cluster_texts(TEXTS, 2, embedding=NAME)


def test_meaning_groups_texts_and_the_saved_model_labels_new_ones(found, tmp_path):
    assert found.labels.tolist() == [0, 0, 1, -1, 1, 0]
    found.save(tmp_path / "model.npz")
    labels = kentroid.load(tmp_path / "model.npz").predict([*TEXTS, "The market crashed", "a poodle"])
    assert labels.tolist() == [*found.labels, 1, 0]


def test_a_folder_serves_as_its_name_does_and_is_not_opened_by_loading(found, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "mine")
    local = kentroid.cluster_texts(TEXTS, 2, embedding=copy)
    np.testing.assert_array_equal(local.distances, found.distances)
    local.save(tmp_path / "model.npz")
    shutil.rmtree(copy)
    model = kentroid.load(tmp_path / "model.npz")
    with pytest.raises(InputError, match="mine of the sentence model does not exist"):
        model.predict(["a poodle"])


def test_a_changed_sentence_model_is_refused(found):
    encoder = found.model.encoder
    with pytest.raises(InputError, match="no longer the sentence model"):
        replace(encoder, probe=encoder.probe[::-1]).encode(["a poodle"])


def test_errors(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="neither a folder nor a name"):
        SentenceModel.open("minilm")
    with pytest.raises(InputError, match="has no ONNX file"):
        SentenceModel.open(tmp_path)
    (tmp_path / "model.onnx").write_text("not a graph")
    with pytest.raises(InputError, match="Cannot load the sentence model"):
        SentenceModel.open(tmp_path)
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(InputError, match=r"kentroid\[embeddings\]"):
        SentenceModel.open(NAME)
