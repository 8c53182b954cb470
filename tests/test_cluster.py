import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client

import weibo_weak
from weibo_weak import Runtime, SetupError

# The first worker is killed as it is about to finish its second task of the label stage.
DYING_WORKER = """
import os, signal, sys
from pathlib import Path
left = [None]

def watch(event, arguments):
    if event == "os.rename" and "distant" in Path(arguments[1]).parts:
        left.pop() if left else os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers on loopback: its address, and the doomed worker's process."""
    home = tmp_path_factory.mktemp("cluster")
    (home / "dying.py").write_text(DYING_WORKER)
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    file, processes = home / "scheduler.json", []

    def start(*arguments):
        dask = Path(sys.executable).with_name("dask")
        words = [dask, *arguments, *local, "--scheduler-file", file]
        processes.append(subprocess.Popen(words, cwd=home, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", home]
        start(*worker, "--preload", home / "dying.py")
        start(*worker)
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_that_loses_a_worker_gives_the_local_result(
    cluster, sample, paper_run, results, tmp_path, monkeypatch
):
    address, doomed = cluster
    monkeypatch.chdir(tmp_path)
    weibo_weak.run("paper", **sample, out="run", scheduler=address)
    assert doomed.wait(10) != 0
    assert results(tmp_path / "run") == results(paper_run)


def test_cluster_fine_tunes_and_predicts_as_one_machine_does(
    cluster, sample, default_run, tmp_path
):
    for name, runtime in [("local", Runtime()), ("cluster", Runtime(scheduler=cluster[0]))]:
        model = tmp_path / name
        weibo_weak.finetune(default_run / "pretrained", model, gold=sample["gold"], runtime=runtime)
        weibo_weak.predict(model, sample["dump"], tmp_path / f"{name}.csv", runtime=runtime)
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that only this process has")
def test_path_that_workers_cannot_see_is_named(cluster):
    private = Path(f"/proc/self/task/{os.getpid()}")
    with pytest.raises(SetupError, match=f"cannot see {private}"):
        list(Runtime(scheduler=cluster[0]).map(abs, [1], paths=[private]))


def test_unreachable_scheduler_is_a_clear_error(sample, tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SetupError, match="No Dask scheduler answers"):
            weibo_weak.ingest(sample["dump"], tmp_path / "out", runtime=Runtime(scheduler=address))
    assert not (tmp_path / "out").exists()


def test_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SetupError, match=r'pip install "\.\[cluster\]"'):
        list(Runtime(scheduler="tcp://127.0.0.1:1").map(abs, [1]))
