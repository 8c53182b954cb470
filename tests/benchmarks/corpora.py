"""The folder of real data, which is not part of the project."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

SETS = ("samsung", "weibo2018", "smp_virus", "mengniu")
SPLITS = ("0", "1", "2")
ROLES = ("train", "dev", "test")
LAYOUT = (
    "dump/*.jsonl.zst (id, text, created_at), "
    f"gold/{{{','.join(SETS)}}}/{{0,1,2}}/{{train,dev,test}}.csv (text, label, as_posted) "
    "and gold/smp_virus_emotions.jsonl (text, label, split)"
)
DUMP_SCHEMA = dict.fromkeys(["id", "text", "created_at"], pl.String)


class Split(NamedTuple):
    """The three files of one split of a gold set."""

    name: str
    train: Path
    dev: Path
    test: Path

    def read(self, column="text"):
        """Texts and labels of train, dev and test."""
        frames = (pl.read_csv(path).fill_null("") for path in self[1:])
        return [(frame[column].to_list(), frame["label"].to_list()) for frame in frames]

    def files(self):
        """The arguments that name the files in `run` and `finetune`."""
        return {"gold": self.train, "dev": self.dev, "test": self.test}


class Corpora(NamedTuple):
    """Paths within the folder."""

    folder: Path

    @property
    def dump(self):
        return sorted((self.folder / "dump").glob("*.jsonl.zst"))

    @property
    def emotions(self):
        return self.folder / "gold" / "smp_virus_emotions.jsonl"

    @property
    def labelled(self):
        """Only the `ready` suite needs it."""
        return self.folder / "labelled" / "test.jsonl"

    def splits(self, sets=None, numbers=None):
        return [
            Split(name, *(self.folder / "gold" / name / number / f"{role}.csv" for role in ROLES))
            for name in sets or SETS
            for number in numbers or SPLITS
        ]

    def missing(self):
        """The first thing that should be there and is not."""
        if not self.dump:
            return self.folder / "dump" / "*.jsonl.zst"
        needed = [self.emotions, *(path for split in self.splits() for path in split[1:])]
        return next((path for path in needed if not path.is_file()), None)

    def messages(self):
        """The whole dump in a fixed random order, so that any head is a fair sample."""
        frames = [pl.read_ndjson(path, schema=DUMP_SCHEMA) for path in self.dump]
        return pl.concat(frames).sample(fraction=1, shuffle=True, seed=0)
