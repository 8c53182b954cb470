"""Large compressed files and zips, which several tasks read."""

import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import zipfile
from collections import Counter

import polars as pl
import pyarrow as pa
import pytest
from distributed import LocalCluster

from tests.stages.test_ingest import damaged_dump, messages
from weibo_weak.datasets import MESSAGES
from weibo_weak.errors import InputError, StoreError
from weibo_weak.readers import decoding, input_files, limits, packed
from weibo_weak.recipe import IngestSettings, load_recipe
from weibo_weak.stages import ingest_plan, ingest_waves
from weibo_weak.stages.ingest import ingest
from weibo_weak.stages.ingest_again import read_again
from weibo_weak.store.runtime import Runtime

SPAN, BLOCK = 12_000, 3001
LOCAL = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
CHUNKS = input_files.InputFile.chunks


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda content: zipped({"posts": content}),
}


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(ingest_plan, "SPAN_BYTES", SPAN)
    monkeypatch.setattr(ingest_plan, "_MEMBER_BYTES", 1000)
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 500)
    monkeypatch.setattr(limits, "LINE_BYTES", 6000)
    for module in (input_files, decoding):
        monkeypatch.setattr(module, "BLOCK", BLOCK)
        monkeypatch.setattr(module, "HEAD", 2000)


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / "dump").mkdir(exist_ok=True)
        (tmp_path / "dump" / name).write_bytes(content)
        return tmp_path / "dump" / name

    return save


@pytest.fixture
def read(tmp_path, monkeypatch):
    """All that ingest makes of a path, which must be the same in one piece; and its parts."""

    def once(path, out):
        manifest = ingest(path, out, runtime=Runtime(threads=3))
        rejected = (out / "rejected.jsonl").read_text("utf-8") if manifest.dropped else ""
        found = messages(out).rows(), rejected, manifest.dropped, manifest.notes, manifest.details
        return found, manifest

    def read(path):
        found, manifest = once(path, tmp_path / "split")
        with monkeypatch.context() as patch:
            patch.setattr(ingest_plan, "SPAN_BYTES", 1 << 40)
            assert found == once(path, tmp_path / "whole")[0]
        return manifest

    return read


@pytest.fixture
def unpacked(monkeypatch):
    """The bytes that were unpacked as blocks, by file."""
    sizes = Counter()

    def chunks(self, span=None, size=None):
        for chunk in CHUNKS(self, span, size):
            sizes[self.name] += len(chunk) * (size is None)
            yield chunk

    monkeypatch.setattr(input_files.InputFile, "chunks", chunks)
    return sizes


def texts(rows):
    chance = random.Random(0)
    return ["".join(chance.choices("今天天气真好我们去公园玩吧", k=20)) for _ in range(rows)]


def posts(rows=2000):
    lines = (json.dumps({"id": at, "text": text}) + "\n" for at, text in enumerate(texts(rows)))
    return "".join(lines).encode()


def table(rows=2000):
    return "id,text\n" + "".join(f"{at},{text}\n" for at, text in enumerate(texts(rows)))


def checksums(manifest):
    return [part.checksum for part in manifest.parts]


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_rows_and_rejected_lines_are_those_of_reading_in_one_piece(kind, packing, save, read):
    content, good, bad = damaged_dump(kind, 1)
    manifest = read(save(f"posts.{kind}.{packing}", PACKERS[packing](content)))
    assert (manifest.rows_out, sum(manifest.dropped.values())) == (len(good), len(bad))
    assert len(manifest.parts) > 4


def test_lines_without_a_header_are_split_too(save, read):
    content = "\r\n".join(f"{at % 2}\t{text}" for at, text in enumerate(texts(2000))).encode()
    assert len(read(save("posts.txt.gz", gzip.compress(content))).parts) > 4


def test_zip_is_split_between_its_members_and_inside_the_large_ones(save, read):
    members = {f"{number:02}.jsonl": posts(20) for number in range(30)}
    members |= {
        "10-large.csv": damaged_dump("csv", 1)[0],
        "11-large.jsonl.gz": gzip.compress(posts()),
        "12-array.json": json.dumps([{"text": text} for text in texts(500)]),
        "README.md": "说明",
    }
    manifest = read(save("posts.zip", zipped(members)))
    assert manifest.details["files"] == 33 and len(manifest.parts) > 20


@pytest.mark.parametrize(
    "content",
    [
        table().encode("gb18030"),
        table().encode("utf-16"),
        table().replace("\n", "\r").encode(),
        json.dumps([{"text": text} for text in texts(2000)], indent=1).encode(),
        pl.DataFrame({"text": texts(2000)}).write_ipc(None).getvalue(),
    ],
    ids=["GBK", "UTF-16", "carriage returns", "JSON array", "Arrow"],
)
def test_content_that_cannot_be_split_is_one_task(content, save, read):
    path = save("posts.gz", gzip.compress(content))
    assert read(path).rows_out == 2000
    assert len(list(ingest_plan.Plan([path], IngestSettings(), 1).readings())) == 1


@pytest.mark.parametrize("packing", ["gz", "zip"])
def test_header_that_changes_midway_is_followed(packing, save, read):
    content = table() + "text,date,id\n" + "".join(f"{text},,1\n" for text in texts(2000))
    assert read(save(f"posts.csv.{packing}", PACKERS[packing](content.encode()))).rows_out == 4000


@pytest.mark.parametrize("guess", [2 * SPAN, 40 * SPAN])
def test_wrong_guess_of_the_size_loses_no_row(guess, save, read, monkeypatch):
    monkeypatch.setattr(input_files.InputFile, "unpacked_size", lambda _: guess)
    assert read(save("posts.jsonl.gz", gzip.compress(posts()))).rows_out == 2000


def test_parts_are_the_same_on_any_threads_and_on_a_cluster(save, tmp_path, unpacked):
    for name in ("a.jsonl.gz", "c.jsonl.zst", "d.zip"):
        save(name, PACKERS[name.rpartition(".")[2]](posts()))
    dump, made = save("b.jsonl", posts(100)).parent, []
    with LocalCluster(n_workers=3, processes=False, **LOCAL) as cluster:
        for runtime in [*map(Runtime, (1, 2, 8)), Runtime(scheduler=cluster.scheduler_address)]:
            unpacked.clear()
            made.append(checksums(ingest(dump, tmp_path / "out", runtime=runtime)))
            assert max(unpacked.values()) == len(posts())
            shutil.rmtree(tmp_path / "out")
    assert made == made[:1] * 4


def test_worker_keeps_few_blocks_of_a_file_that_is_larger_than_a_wave(save, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest_waves, "_FIRST_WAVE", 8)
    kept, advance = [], packed.Stream.advance

    def spy(stream, span, offset):
        kept.append(len(stream._blocks))
        advance(stream, span, offset)

    monkeypatch.setattr(packed.Stream, "advance", spy)
    path = save("a.jsonl.gz", gzip.compress(posts()))
    recipe = load_recipe("paper", {"ingest.store": False})
    with LocalCluster(n_workers=1, processes=False, **LOCAL) as cluster:
        runtime = Runtime(scheduler=cluster.scheduler_address)
        assert ingest(path, tmp_path / "out", recipe=recipe, runtime=runtime).rows_out == 2000
    assert max(kept) * BLOCK < 2 * SPAN < len(posts()) / 8


def test_unstored_dump_is_read_again_in_the_same_parts(save, tmp_path):
    save("a.jsonl.gz", gzip.compress(posts()))
    dump = save("b.jsonl.gz", gzip.compress(posts(1500))).parent
    ingest(dump, tmp_path / "unstored", recipe=load_recipe("paper", {"ingest.store": False}))
    sizes = read_again(MESSAGES.open(tmp_path / "unstored"), len, Runtime(threads=2))
    assert list(sizes) == [part.rows for part in ingest(dump, tmp_path / "stored").parts]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("packing", ["zst", "zip"])
def test_interrupted_ingest_goes_on_inside_the_file(packing, threads, save, tmp_path, unpacked):
    path, written = save(f"posts.jsonl.{packing}", PACKERS[packing](posts())), []

    def stop_at_the_tenth(part, rows):
        if len(written) >= 10:
            raise KeyboardInterrupt
        written.append(rows["id"][0])

    with pytest.raises(KeyboardInterrupt):
        ingest(path, tmp_path / "out", runtime=Runtime(threads), on_part=stop_at_the_tenth)
    unpacked.clear()
    resumed = ingest(
        path,
        tmp_path / "out",
        runtime=Runtime(3),
        on_part=lambda _, rows: written.append(rows["id"][0]),
    )
    assert len(written) == len(set(written)) == len(resumed.parts) > 10
    assert unpacked.total() == len(posts())
    assert checksums(resumed) == checksums(ingest(path, tmp_path / "fresh"))


def test_finished_file_is_not_unpacked_again_when_another_is_added(save, tmp_path, unpacked):
    ingest(save("a.jsonl.gz", gzip.compress(posts())).parent, tmp_path / "out")
    unpacked.clear()
    assert ingest(save("b.jsonl", posts(5)).parent, tmp_path / "out").rows_out == 2005
    assert not unpacked["dump/a.jsonl.gz"]


@pytest.mark.parametrize(("packing", "share"), [("gz", 0.5), ("xz", 0.53), ("gz", 0.999)])
@pytest.mark.parametrize("content", [posts(), table(3000).encode()], ids=["jsonl", "csv"])
def test_stream_that_is_cut_short_is_named_and_its_first_rows_are_kept(
    content, share, packing, save, read, tmp_path
):
    whole = PACKERS[packing](content)
    path = save(f"posts.{packing}", whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=f"posts.{packing} is cut short, damaged or locked"):
        ingest(path, tmp_path / "named")
    manifest = read(save("sound.jsonl", posts(5)).parent)
    assert "cut short" in manifest.details["skipped"][f"dump/posts.{packing}"]
    assert len(manifest.parts) > 4


@pytest.mark.parametrize("error", [InputError, StoreError])
def test_read_that_fails_before_the_unfinished_stretches_is_not_taken_for_the_end(
    error, save, tmp_path, monkeypatch
):
    path, written = save("posts.jsonl.gz", gzip.compress(posts())), []

    def failing(self, span=None, size=None):
        if size is None:
            raise error("the disk is gone")
        yield from CHUNKS(self, span, size)

    with pytest.raises(ZeroDivisionError):
        ingest(path, tmp_path / "out", on_part=lambda *_: written.append(1 / (len(written) < 5)))
    with monkeypatch.context() as patch, pytest.raises(error, match="the disk is gone"):
        patch.setattr(input_files.InputFile, "chunks", failing)
        ingest(path, tmp_path / "out", runtime=Runtime(4))
    assert ingest(path, tmp_path / "out").rows_out == 2000


@pytest.mark.parametrize(
    ("tail", "message"),
    [(b"a" * 300_000, "has a line of more"), (posts(50) * 500, "expands")],
    ids=["line", "expansion"],
)
def test_limits_hold_after_a_sound_start(tail, message, save, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION", 20)
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 0)
    with pytest.raises(InputError, match=message):
        ingest(save("posts.jsonl.xz", lzma.compress(posts() + tail)), tmp_path / "out")


@pytest.mark.parametrize("guess", [2 * SPAN, 100 * SPAN])
def test_few_blocks_are_held_and_none_at_the_end(guess, save, tmp_path, monkeypatch):
    held, drop = [], packed.Stream._drop_unwanted

    def watch(stream):
        held.append(len(stream._blocks))
        drop(stream)
        held.append(len(stream._blocks))

    monkeypatch.setattr(packed.Stream, "_drop_unwanted", watch)
    monkeypatch.setattr(input_files.InputFile, "unpacked_size", lambda _: guess)
    ingest(save("a.jsonl.gz", gzip.compress(posts(4000))), tmp_path / "out", runtime=Runtime(2))
    assert max(held) * BLOCK <= 2 * (SPAN + limits.LINE_BYTES + 2 * BLOCK)
    assert held[-1] == 0
