"""tests/fixtures/v1 was written by format version 1 from a slice of the invented sample.

Never regenerate it: every later release has to open these very files.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import weibo_weak
from weibo_weak import SentimentClassifier, StoreError
from weibo_weak.datasets import DISTANT
from weibo_weak.store.manifest import Manifest

V1 = Path(__file__).parents[1] / "fixtures/v1"
EXPECTED = json.loads((V1 / "predictions.json").read_text("utf-8"))


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(V1, tmp_path / "v1")


@pytest.mark.parametrize("name", ["model", "paper-model"])
def test_stored_model_predicts_what_it_did(stored, sample, name):
    found = SentimentClassifier.load(stored / name).predict_proba(EXPECTED["texts"])[:, 1]
    np.testing.assert_allclose(found, EXPECTED[name], atol=1e-5)
    assert weibo_weak.finetune(stored / name, stored / "next", gold=sample["dev"]).rows_out == 100


def test_stored_datasets_feed_the_next_stage_and_give_the_stored_rows(stored):
    def rows(folder):
        return [weibo_weak.Shards(folder).read(n).features.ids.tolist() for n in range(4)]

    (stored / "lexicon.toml").write_text(
        DISTANT.open(stored / "distant").details.text.lexicon.to_toml(), "utf-8"
    )
    as_then = {"label.lexicon": stored / "lexicon.toml", "label.adverts": True}
    recipe = weibo_weak.load_recipe(stored / "recipe.toml", as_then)
    weibo_weak.label(stored / "messages", stored / "a", recipe=recipe)
    weibo_weak.segment(stored / "a", stored / "b")
    weibo_weak.encode(stored / "b", stored / "vocab", stored / "c")
    assert rows(stored / "c") == rows(stored / "shards")
    assert weibo_weak.segment(stored / "distant", stored / "d").rows_out == 120
    assert weibo_weak.vocab(stored / "tokens", stored / "e", recipe=recipe).rows_out == 200
    assert weibo_weak.pretrain(stored / "shards", stored / "f", recipe=recipe).rows_in == 120


@pytest.mark.parametrize("name", ["weights.safetensors", "vocabulary.arrow", "manifest.json"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "removed"])
def test_damaged_model_is_refused_by_the_name_of_its_file(stored, name, damage):
    path = stored / "model" / name
    content = bytearray(path.read_bytes())
    content[content.rindex(b"0")] = ord("7")
    path.write_bytes(content if damage == "flipped" else content[: len(content) // 2])
    if damage == "removed":
        path.unlink()
    with pytest.raises(StoreError, match=name):
        SentimentClassifier.load(stored / "model")


def test_missing_part_is_refused_by_name(stored):
    (stored / "distant/part-000002.parquet").unlink()
    with pytest.raises(StoreError, match=r"part-000002\.parquet is missing"):
        weibo_weak.segment(stored / "distant", stored / "out")
    assert not (stored / "out/manifest.json").exists()


def test_newer_format_is_neither_read_nor_overwritten(stored):
    weibo_weak.segment(stored / "distant", stored / "out")
    path = stored / "out/manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_bytes()), "format_version": 99}))
    with pytest.raises(StoreError, match="format version 99"):
        Manifest.read(stored / "out")
    with pytest.raises(StoreError, match="format version 99"):
        weibo_weak.segment(stored / "distant", stored / "out")


def test_stored_model_reads_as_words_what_later_cleaners_remove(stored):
    by_the_release = {
        "真好//:太差了，生气[怒]": (0.01595, 0.148914),
        "转发理由：很开心": (0.603503, 0.830272),
        "今天开心\n原始用户：某人\n转发内容：难过死了": (0.135501, 0.686864),
        "好开心...全文： http://m.weibo.cn/123/456": (0.527297, 0.39403),
        "开心O网页链接": (0.49168, 0.854853),
        "难过//:开心[哈哈]": (0.982399, 0.854853),
    }
    for at, name in enumerate(["model", "paper-model"]):
        found = SentimentClassifier.load(stored / name).predict_proba(list(by_the_release))[:, 1]
        np.testing.assert_allclose(found, [pair[at] for pair in by_the_release.values()], atol=1e-5)
