import _thread
import signal
import threading

import pytest

from weibo_weak import Runtime


def test_ctrl_c_is_noticed_while_a_task_runs_even_if_it_cannot_break_a_wait():
    # Like Ctrl-C on Windows, `interrupt_main` leaves a wait on a lock undisturbed.
    noticed = threading.Event()

    def task(_):
        threading.Timer(0.1, _thread.interrupt_main).start()
        return noticed.wait(20)

    before = signal.signal(signal.SIGINT, lambda *_: noticed.set())
    try:
        assert list(Runtime(1).map(task, [0])) == [True]
    finally:
        signal.signal(signal.SIGINT, before)


def test_task_s_own_timeout_is_not_taken_for_a_pause_in_the_wait():
    def task(_):
        raise TimeoutError("the disk")

    with pytest.raises(TimeoutError, match="the disk"):
        list(Runtime(1).map(task, [0]))
