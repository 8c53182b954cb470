"""Sample files with random damage. FUZZ_ROUNDS=2000 makes it a long search."""

import faulthandler
import gzip
import os
import random
import zipfile
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import polars as pl
import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers.gold import read_gold
from weibo_weak.readers.rows import read_rows
from weibo_weak.readers.scores import read_scores
from weibo_weak.readers.walk import PathWalk
from weibo_weak.recipe import IngestSettings

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "15"))
SETTINGS = IngestSettings()
PIECES = [
    *(bytes([byte]) for byte in b'"\n\r,\t\\{}[]<>&:\0\xff\x80'),
    *(b"\xef\xbb\xbf", b"\\ud800", b"null", b"1e999", b"9" * 30, b"text", b'""', b"\n\n"),
]
TABLE = pl.DataFrame(
    {"id": range(200), "text": "今天天气真好，出去走走", "label": 1, "p_a": 0.25, "p_b": 0.75}
)


def parquet():
    TABLE.write_parquet(file := BytesIO(), compression="uncompressed")
    return file.getvalue()


def zipped():
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("posts.csv"), TABLE[:3].write_csv())
    return file.getvalue()


FILES = {
    **{path.name: path.read_bytes() for path in Path(__file__).parents[1].glob("samples/[!.e]*.*")},
    "scored.jsonl": TABLE.write_ndjson().encode(),
    "scored.parquet": parquet(),
    "scored.zip": zipped(),
    "scored.csv.gz": gzip.compress(TABLE.write_csv().encode(), mtime=0),
}


@pytest.fixture(autouse=True)
def stop_a_hang():
    faulthandler.dump_traceback_later(600, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


def mutated(content, chance, pieces=PIECES):
    data = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at, size = chance.randrange(len(data) + 1), chance.choice([0, 1, 1, 8, 200])
        piece = chance.choice([*pieces, *pieces, b"", data[at - size : at], chance.randbytes(1)])
        data[at : at + chance.choice([size, len(piece)])] = piece
    return bytes(data)


@pytest.mark.parametrize("name", sorted(FILES))
def test_damaged_file_is_read_with_every_row_counted_or_is_refused(name, save):
    for seed in range(ROUNDS):
        path = save(f"{seed}-{name}", mutated(FILES[name], random.Random(f"{name} {seed}")))
        with suppress(InputError):
            read_gold(path, SETTINGS)
        with suppress(InputError):
            batches = [batch for _, batch in PathWalk(path, SETTINGS).batches((), True)]
            for batch in batches:
                assert len(read_scores(batch, name, False).column) == batch.rows.height
            texts = [text for rows in read_rows(path, SETTINGS) for text in rows.texts.to_pylist()]
            assert texts.count(None) == sum(len(batch.rejected) for batch in batches)
            assert [text for text in texts if text is not None] == [
                text for batch in batches for text in batch.rows["text"]
            ]
        path.unlink()


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_damage_within_lines_loses_no_row_and_changes_no_other(kind, save, read):
    whole = (TABLE.write_csv() if kind == "csv" else TABLE.write_ndjson()).encode().splitlines()
    pieces = [piece for piece in PIECES if b"\n" not in piece]
    for seed in range(ROUNDS):
        chance, lines = random.Random(seed), list(whole)
        at = chance.randrange(40, 190)
        lines[at] = lines[at][:1] + mutated(lines[at][1:], chance, pieces).replace(b"\n", b"")
        found = read(save(f"posts.{kind}", b"\n".join(lines)))
        damaged = at - (kind == "csv")
        assert found.ids[:damaged] == list(map(str, range(damaged)))
        assert found.ids[damaged - 199 :] == list(map(str, range(damaged + 1, 200)))
        # A damaged line of JSON may hold several values, and each is counted.
        counted = len(found.ids) + len(found.rejected)
        assert counted == 200 or (kind == "jsonl" and counted > 200)
