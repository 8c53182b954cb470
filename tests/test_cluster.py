import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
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


# A worker is killed as it starts a task.
CRASHING = """
import os, signal, sys

def watch(event, arguments):
    if event == "os.mkdir" and "unfinished" in str(arguments[0]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
"""
# The scheduler stops as it is handed a task.
STOPPING = """
import os, signal
from distributed import SchedulerPlugin

class Stopping(SchedulerPlugin):
    def transition(self, *_, **__):
        os.kill(os.getpid(), signal.%s)

def dask_setup(scheduler):
    scheduler.add_plugin(Stopping())
"""
KILLED, FROZEN = STOPPING % "SIGKILL", STOPPING % "SIGSTOP"
NOT_INSTALLED = "import sys; sys.modules['weibo_weak'] = None"
OTHER_VERSION = "from weibo_weak.store import cluster; cluster._code = lambda: 'older'"

IMPATIENT_COMMAND = """
from weibo_weak.cli import main
from weibo_weak.store import cluster

cluster.PATIENCE_SECONDS, cluster.CONNECT_SECONDS = 3, 2
main()
"""


@contextmanager
def started(home, workers, scheduler=""):
    """A cluster on loopback, whose processes first run the given code: its address and them."""
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    file, processes = home / "scheduler.json", []
    settings = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}

    def start(code, *arguments):
        preload = home / f"preload_{len(processes)}.py"
        preload.write_text(code)
        words = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", file]
        options = {"cwd": home, "env": settings, "stderr": subprocess.DEVNULL}
        processes.append(subprocess.Popen([*words, "--preload", preload], **options))

    try:
        start(scheduler, "scheduler", "--port", "0")
        for code in workers:
            start(code, "worker", "--nthreads", "1", "--no-nanny", "--local-directory", home)
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a cluster of two workers, and the doomed worker's process."""
    with started(tmp_path_factory.mktemp("cluster"), [DYING_WORKER, ""]) as (address, processes):
        yield address, processes[1]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("scheduler", "workers", "message"),
    [
        pytest.param("", [CRASHING], "has had no workers for 3 seconds", id="last worker dies"),
        pytest.param("", [CRASHING] * 2, "One task stopped 2 workers", id="task kills workers"),
        pytest.param(KILLED, [""], "has stopped answering", id="scheduler dies"),
        pytest.param(FROZEN, [""], "has stopped answering", id="scheduler falls silent"),
        pytest.param("", [OTHER_VERSION], "another version of weibo-weak", id="other version"),
        pytest.param(
            NOT_INSTALLED, [NOT_INSTALLED], "cannot import weibo_weak", id="not installed"
        ),
    ],
)
def test_broken_cluster_ends_the_command_in_one_line(sample, tmp_path, scheduler, workers, message):
    with started(tmp_path, workers, scheduler) as (address, _):
        arguments = ["ingest", sample["gold"], "--out", tmp_path / "out", "--scheduler", address]
        words = [sys.executable, "-c", IMPATIENT_COMMAND, *arguments]
        done = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=50, check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert done.stderr.count("\n") == 1, done.stderr


def test_cluster_that_loses_a_worker_gives_the_local_result(
    cluster, sample, paper_run, results, tmp_path, monkeypatch
):
    address, doomed = cluster
    monkeypatch.chdir(tmp_path)
    weibo_weak.run("paper", **sample, out="run", scheduler=address)
    assert doomed.wait(10) != 0
    assert results(tmp_path / "run") == results(paper_run)


def test_cluster_takes_the_same_sample_from_messages_that_are_not_stored(
    cluster, sample, paper_run, results, tmp_path
):
    how = {"settings": {"ingest.store": False}, "until": "label", "scheduler": cluster[0]}
    weibo_weak.run("paper", **sample, out=tmp_path, **how)
    ours, local = (
        {key: value for key, value in results(run).items() if key[0] == "distant"}
        for run in (tmp_path, paper_run)
    )
    assert ours == local
    counted = weibo_weak.audit(tmp_path, runtime=weibo_weak.Runtime(scheduler=cluster[0]))
    assert counted.emoticons == weibo_weak.audit(paper_run, out=tmp_path / "local").emoticons


def test_cluster_fine_tunes_and_predicts_as_one_machine_does(
    cluster, sample, default_run, tmp_path
):
    for name, runtime in [("local", Runtime()), ("cluster", Runtime(scheduler=cluster[0]))]:
        model = tmp_path / name
        weibo_weak.finetune(default_run / "pretrained", model, gold=sample["gold"], runtime=runtime)
        weibo_weak.predict(model, sample["dump"], tmp_path / f"{name}.csv", runtime=runtime)
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that only this process has")
@pytest.mark.parametrize("name", ["emoji", "scores"])
def test_cluster_labels_by_other_sources_as_one_machine_does(
    cluster, other_dumps, results, tmp_path, name
):
    for out, scheduler in [("local", None), ("cluster", cluster[0])]:
        weibo_weak.run(
            **other_dumps[name], out=tmp_path / out, scheduler=scheduler, until="pretrain"
        )
    assert results(tmp_path / "cluster") == results(tmp_path / "local") != {}


def test_path_that_workers_cannot_see_is_named(cluster):
    private = Path(f"/proc/self/task/{os.getpid()}")
    with pytest.raises(SetupError, match=f"cannot see {private}"):
        list(Runtime(scheduler=cluster[0]).map(abs, [1], paths=[private]))


def test_task_s_own_error_comes_back_as_it_is(cluster):
    with pytest.raises(ValueError, match="invalid literal"):
        list(Runtime(scheduler=cluster[0]).map(int, ["1", "one"]))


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
