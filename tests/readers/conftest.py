from pathlib import Path
from types import SimpleNamespace

import pytest

from weibo_weak.readers.walk import PathWalk, tally_notes
from weibo_weak.recipe import IngestSettings


@pytest.fixture
def save(tmp_path):
    def save(name: str, content: str | bytes) -> Path:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read():
    def read(path: Path, **settings):
        found = SimpleNamespace(texts=[], ids=[], labels=[], dates=[], rejected=[], notes=[])
        walk = PathWalk(path, IngestSettings(**settings))
        for _, batch in walk.batches():
            for role in ("text", "id", "label", "date"):
                getattr(found, role + "s").extend(batch.rows[role])
            found.rejected += [(row.number, row.reason) for row in batch.rejected]
        found.notes = tally_notes(walk.tallies)
        return found

    return read
