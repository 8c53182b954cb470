"""Ingest from an S3 server on loopback against ingest from disk."""

import weibo_weak
from tests.benchmarks.containers import write
from tests.benchmarks.measure import isolated, take_peak
from tests.benchmarks.s3_server import s3_server

# moto reads a whole object for each range, so one object of a gigabyte would measure only that.
OBJECT_BYTES = 125_000_000


def storage(bench):
    with bench.scratch() as folder:
        lines = write(bench.messages.head(100_000), folder / "sample.jsonl").read_bytes()
        compare_stores(lines, folder, bench.size(OBJECT_BYTES, 1_000_000))


def compare_stores(lines, folder, object_bytes):
    (folder / "dump").mkdir()
    print(
        "\n| Dump | Same parts | Peak, disk | Peak, S3 | Downloads | On a rerun |\n"
        + "|---" * 6
        + "|"
    )
    with s3_server(folder) as s3:
        for number in range(8):
            path = folder / "dump" / f"{number}.jsonl"
            path.write_bytes(lines * (object_bytes // len(lines) + 1))
            s3.client.upload_file(path, "dumps", f"dump/{path.name}")
            if number in (1, 7):
                before = s3.downloads()
                local, local_peak = isolated(_ingest, folder / "dump", folder / f"disk{number}")
                remote, peak = isolated(_ingest, "s3://dumps/dump", folder / f"s3-{number}")
                first = s3.downloads()
                isolated(_ingest, "s3://dumps/dump", folder / f"s3-{number}")
                print(
                    f"| {path.stat().st_size * (number + 1) / 1e9:.2f} GB | {local == remote} "
                    f"| {local_peak / 1e6:.0f} MB | {peak / 1e6:.0f} MB | {first - before} "
                    f"| {s3.downloads() - first} |",
                    flush=True,
                )


def _ingest(dump, out):
    return weibo_weak.ingest(dump, out).parts, take_peak()
