"""The labelled files of one training, read together so that they share one coding of labels."""

from collections import Counter
from typing import NamedTuple, Self

from weibo_weak.readers.gold import read_gold_files
from weibo_weak.recipe import FinetuneSettings, IngestSettings, PathLike
from weibo_weak.store.manifest import digest
from weibo_weak.text.exclusion import Files, excluded_identities
from weibo_weak.text.identity import Hashes
from weibo_weak.training.gold import GoldRows, Prepared, prepare


class GoldFiles(NamedTuple):
    """`rows` has `train`, and `dev` and `test` if they were given.

    `dropped` and `notes` are about the files that are learnt from.
    """

    name: str
    rows: dict[str, GoldRows]
    excluded: Hashes
    dropped: Counter[str]
    notes: list[str]

    @classmethod
    def read(
        cls,
        gold: PathLike,
        dev: PathLike | None,
        test: PathLike | None,
        exclude: Files,
        settings: IngestSettings,
    ) -> Self:
        """Read every file that is given."""
        paths = {role: p for role, p in {"train": gold, "dev": dev, "test": test}.items() if p}
        files = dict(zip(paths, read_gold_files(list(paths.values()), settings), strict=True))
        learnt = [file for role, file in files.items() if role != "test"]
        return cls(
            str(gold),
            {role: GoldRows.of(file) for role, file in files.items()},
            excluded_identities(exclude, settings),
            sum((Counter(file.dropped) for file in learnt), Counter[str]()),
            [note for file in learnt for note in file.notes],
        )

    def fingerprints(self) -> dict[str, str]:
        """The files as a stage's inputs."""
        labelled = {role: rows.fingerprint() for role, rows in self.rows.items()}
        return {**labelled, "excluded texts": digest(self.excluded.tobytes())}

    def prepare(self, settings: FinetuneSettings, learnt: Hashes | None = None) -> Prepared:
        """Training and dev rows that leak nothing, with every dropped row counted."""
        rows = self.rows
        done = prepare(
            rows["train"],
            rows.get("dev"),
            settings,
            self.name,
            rows.get("test"),
            self.excluded,
            learnt,
        )
        return done._replace(dropped=self.dropped + done.dropped, notes=self.notes + done.notes)
