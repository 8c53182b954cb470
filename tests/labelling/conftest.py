import polars as pl
import pytest

from weibo_weak import ingest, label, load_recipe


@pytest.fixture
def labelled(tmp_path, write_jsonl):
    """Labels the given messages, keeping every class whole. Returns the rows and the manifest."""

    def make(messages, lexicon=None, gold=None, **settings):
        if lexicon:
            (tmp_path / "lexicon.toml").write_text(lexicon, "utf-8")
            settings["lexicon"] = tmp_path / "lexicon.toml"
        changes = {f"label.{key}": value for key, value in {"balance": False, **settings}.items()}
        ingest(write_jsonl("dump.jsonl", messages), tmp_path / "messages")
        gold = gold and write_jsonl("gold.jsonl", gold)
        recipe = load_recipe(None, changes)
        manifest = label(tmp_path / "messages", tmp_path / "out", gold=gold, recipe=recipe)
        return pl.read_parquet(tmp_path / "out/*.parquet"), manifest

    return make
