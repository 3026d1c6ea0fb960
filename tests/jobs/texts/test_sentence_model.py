"""Sentence models. The real one comes from the Hugging Face hub, if that can be reached."""

import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import kentroid
from kentroid.jobs.texts import sentence_model
from kentroid.jobs.texts.sentence_model import SentenceModel
from kentroid.storage.model_file import Stored
from kentroid.support.errors import InputError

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


def variant(folder, path, files):
    """The real model with other settings. Those of a file that it has are added to its own."""
    for name in [*sentence_model.GRAPHS[:1], "tokenizer.json", "tokenizer_config.json", "config.json"]:
        (path / name).parent.mkdir(exist_ok=True)
        if name in files:
            files = files | {name: json.loads((folder / name).read_bytes()) | files[name]}
        else:
            (path / name).symlink_to(folder / name)
    for name, settings in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(json.dumps(settings))
    return path


def modules(*kinds):
    listed = [
        {"path": f"{at}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for at, kind in enumerate(kinds)
    ]
    return {"modules.json": listed}


def pooling(**settings):
    return {"1_Pooling/config.json": settings}


@pytest.fixture(scope="module")
def token_vectors(folder):
    """Of one text alone, straight from the graph."""
    from onnxruntime import InferenceSession

    session = InferenceSession(folder / "onnx" / "model.onnx")
    vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]

    def run(text):
        ids = np.array([[vocabulary[word] for word in ["[CLS]", *text.lower().split(), "[SEP]"]]])
        return session.run(
            None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        )[0][0]

    return run


def first(vectors):
    return vectors[0]


def last(vectors):
    return vectors[-1]


def mean(vectors):
    return vectors.mean(axis=0)


UNEVEN = ["Dogs", "A puppy waits at the door every single morning", "Stocks fell", "Cats sleep"]
LEFT = {"tokenizer_config.json": {"padding_side": "left"}}
PROMPT = {"config_sentence_transformers.json": {"prompts": {"q": "topic : "}, "default_prompt_name": "q"}}


def assert_features(model, vectors):
    expected = np.array([vector / np.linalg.norm(vector) for vector in vectors])
    np.testing.assert_allclose(model.encode(UNEVEN)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("files", "pool", "prompt"),
    [
        (pooling(pooling_mode="cls") | modules("Transformer", "Pooling", "Normalize"), first, ""),
        (pooling(pooling_mode=["cls"]) | LEFT, first, ""),
        (pooling(pooling_mode_cls_token=True, pooling_mode_mean_tokens=False), first, ""),
        (pooling(pooling_mode="lasttoken", pooling_mode_cls_token=True), last, ""),
        (pooling(pooling_mode_lasttoken=True) | LEFT, last, ""),
        ({"config.json": {"architectures": ["Qwen3ForCausalLM"]}}, last, ""),
        (pooling(pooling_mode="mean_sqrt_len_tokens") | LEFT, mean, ""),
        (PROMPT, mean, "topic : "),
        ({"config_sentence_transformers.json": {"truncate_dim": 32}}, lambda v: mean(v)[:32], ""),
    ],
)
def test_tokens_are_pooled_as_the_model_asks(folder, token_vectors, tmp_path, files, pool, prompt):
    model = SentenceModel.open(variant(folder, tmp_path, files))
    for each in (model, SentenceModel.from_stored(model.to_stored())):
        assert_features(each, [pool(token_vectors(prompt + text)) for text in UNEVEN])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (pooling(pooling_mode="max"), "pooling 'max'"),
        (pooling(pooling_mode_weightedmean_tokens=True), "pooling 'weightedmean'"),
        (pooling(pooling_mode_cls_token=True, pooling_mode_mean_tokens=True), r"'cls' \+ 'mean'"),
        (pooling(include_prompt=False) | PROMPT, "leaves its prompt out"),
        (pooling() | modules("Transformer", "Pooling", "Dense", "Normalize"), "Dense"),
        (modules("Transformer", "Pooling"), "lacks 1_Pooling"),
    ],
)
def test_what_cannot_be_reproduced_is_refused(folder, tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        SentenceModel.open(variant(folder, tmp_path, files))


@pytest.mark.parametrize("mode", ["cls", "max"])
def test_a_file_without_settings_keeps_the_pooling_of_its_centres(
    found, folder, token_vectors, tmp_path, mode
):
    source = str(variant(folder, tmp_path, pooling(pooling_mode=mode)))
    stored = Stored("sentence-model", {"source": source}, {"probe": found.model.encoder.probe})
    with pytest.warns(UserWarning, match="plain mean pooling"):
        assert_features(SentenceModel.from_stored(stored), [mean(token_vectors(text)) for text in UNEVEN])


def test_same_bits_on_any_threads(folder):
    texts = [f"{text} {number}" for text in UNEVEN for number in range(50)]
    one, three = (SentenceModel.open(folder, threads).encode(texts)[0] for threads in (1, 3))
    np.testing.assert_array_equal(one, three)
