import gzip
import io
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import s3fs

import weibo_weak
from tests.benchmarks.s3_server import SECRET, s3_server
from weibo_weak.errors import InputError, StoreError
from weibo_weak.stages import ingest_plan
from weibo_weak.store import remote


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        server.put = lambda key, body: server.client.put_object(Bucket="dumps", Key=key, Body=body)
        yield server


def messages(folder):
    return pl.read_parquet(folder / "*.parquet")


def test_folder_and_glob_give_the_same_messages_as_disk(s3, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest_plan, "SPAN_BYTES", 200_000)
    folder = tmp_path / "crawl"
    (folder / "date=2023-06-01").mkdir(parents=True)
    (folder / "a.jsonl").write_bytes(sample["dump"].read_bytes())
    (folder / "b.csv.gz").write_bytes(gzip.compress(sample["gold"].read_bytes()))
    (folder / "_SUCCESS").touch()
    with zipfile.ZipFile(folder / "c.zip", "w") as archive:
        archive.write(sample["dev"], "dev.csv")
    pl.DataFrame({"text": ["甲"]}).write_parquet(folder / "date=2023-06-01" / "0.parquet")
    pl.DataFrame({"text": ["乙"]}).write_ipc(folder / "e.arrow")
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        s3.put(path.relative_to(tmp_path).as_posix(), path.read_bytes())
    for pattern in ("crawl", "crawl/", "crawl/*.jsonl", "crawl/**/*.parquet", "crawl/c.zip"):
        weibo_weak.ingest(f"{tmp_path}/{pattern}", tmp_path / "disk")
        weibo_weak.ingest(f"s3://dumps/{pattern}", tmp_path / "s3")
        assert messages(tmp_path / "s3").equals(messages(tmp_path / "disk"))
    assert SECRET not in (tmp_path / "s3" / "manifest.json").read_text("utf-8")


def test_rerun_downloads_nothing_until_the_object_changes(s3, tmp_path):
    s3.put("one.csv", "text\n甲\n".encode())
    weibo_weak.ingest("s3://dumps/one.csv", tmp_path)
    before = s3.downloads()
    weibo_weak.ingest("s3://dumps/one.csv", tmp_path)
    assert s3.downloads() == before > 0
    s3.put("one.csv", "text\n乙\n".encode())
    weibo_weak.ingest("s3://dumps/one.csv", tmp_path)
    assert messages(tmp_path)["text"].to_list() == ["乙"]


def test_object_that_changes_while_it_is_read_is_refused(s3):
    s3.put("moving.csv", b"before")
    ((file, _),) = remote.list_objects("s3://dumps/moving.csv")
    opened = file.open()
    s3.put("moving.csv", b"after!")
    for step in (opened.read, file.open):
        with pytest.raises(StoreError, match="changed or vanished"):
            step()


def test_failed_request_is_tried_again_and_never_skips_the_file(s3, tmp_path, monkeypatch):
    s3.put("flaky/a.csv", "text\n甲\n".encode())
    failures, read = [OSError("reset")] * 5, s3fs.S3File.read

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return read(*arguments)

    monkeypatch.setattr(remote, "_PAUSES", (0, 0))
    monkeypatch.setattr(s3fs.S3File, "read", flaky)
    with pytest.raises(StoreError, match=r"a.csv could not be read \(reset\)"):
        weibo_weak.ingest("s3://dumps/flaky", tmp_path)
    assert weibo_weak.ingest("s3://dumps/flaky", tmp_path).rows_out == 1


def test_every_input_of_a_command_can_be_an_address(s3, sample, command, tmp_path):
    options = []
    for name, path in {**sample, "exclude": sample["test"]}.items():
        s3.put(f"sample/{path.name}", path.read_bytes())
        options += [f"--{name}", f"s3://dumps/sample/{path.name}"]
    done = command("run", "fast", *options, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert "text (text)" in command("inspect", "s3://dumps/sample/test.csv").stdout
    model = tmp_path / "run" / "model"
    assert weibo_weak.predict(model, "s3://dumps/sample/test.csv", io.BytesIO()).rows == 200


@pytest.mark.parametrize("address", ["id:se/cret@dumps/a.csv", "dumps/a.csv?Signature=cret"])
def test_address_with_credentials_is_refused_without_showing_them(address, s3, tmp_path):
    with pytest.raises(InputError, match="has credentials") as error:
        weibo_weak.ingest(f"s3://{address}", tmp_path)
    assert "cret" not in str(error.value)


def test_missing_object_is_named(s3, tmp_path):
    with pytest.raises(InputError, match=r"s3://dumps/nothing\.csv: no such object"):
        weibo_weak.ingest("s3://dumps/nothing.csv", tmp_path)


def test_address_as_out_is_refused(s3, sample, default_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for step in (
        lambda: weibo_weak.ingest(sample["dump"], "s3://dumps/out"),
        lambda: weibo_weak.run(dump=sample["dump"], out="s3://dumps/out"),
        lambda: weibo_weak.predict(default_run / "model", sample["test"], "s3://dumps/out.csv"),
        lambda: weibo_weak.report(default_run, out="s3://dumps/out.html"),
        lambda: weibo_weak.audit(default_run, out="s3://dumps/out"),
    ):
        with pytest.raises(StoreError, match="--out must be a local path"):
            step()
    assert not list(tmp_path.iterdir())


def test_local_path_does_not_load_fsspec(sample, tmp_path):
    code = "import sys, weibo_weak as w; w.ingest(*sys.argv[1:]); exit('fsspec' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, sample["dump"], tmp_path], check=True)


def test_more_tasks_download_no_more_of_a_compressed_object(s3, sample, tmp_path, monkeypatch):
    packed, received, read = gzip.compress(sample["dump"].read_bytes()), [], s3fs.S3File.read

    def counted(*arguments):
        received.append(len(data := read(*arguments)))
        return data

    s3.put("large.jsonl.gz", packed)
    monkeypatch.setattr(s3fs.S3File, "read", counted)
    downloads = []
    for span in (100_000, 30_000):
        monkeypatch.setattr(ingest_plan, "SPAN_BYTES", span)
        parts = weibo_weak.ingest("s3://dumps/large.jsonl.gz", tmp_path / str(span)).parts
        assert len(parts) > 1
        downloads.append(sum(received))
        received.clear()
    assert downloads[0] == downloads[1]
