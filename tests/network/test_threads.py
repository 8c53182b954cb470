import threading

import numpy as np
import pytest

from weibo_weak.jit import kernel
from weibo_weak.network.rounds import NO_TASK, Rounds, finish, next_task
from weibo_weak.network.threads import LANES, Crew
from weibo_weak.store.runtime import Runtime


@kernel
def add_up(rounds, lanes, shares, failing):
    """Each lane adds 1 to the sum of the shares, and then each share sums the lanes."""
    while True:
        number, task = next_task(rounds)
        if task == NO_TASK:
            return
        if number == failing and task == 3:
            raise ValueError
        source, total = shares if task < LANES else lanes, 0
        for at in range(len(source)):
            total += source[at]
        if task < LANES:
            lanes[task] = total + 1
        else:
            shares[task - LANES] = total % 1009
        finish(rounds)


def run_rounds(threads, failing=-1):
    lanes, shares = np.zeros(LANES, np.int64), np.zeros(threads, np.int64)
    with Crew(threads) as crew:
        rounds = Rounds.of(np.arange(20_001), crew)
        crew.together(lambda: rounds.work(lambda: add_up(rounds, lanes, shares, failing)))
    return shares.tolist()


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_task_sees_all_that_the_tasks_before_it_wrote(threads):
    expected = 0
    for _ in range(20_000):
        expected = LANES * (threads * expected + 1) % 1009
    assert run_rounds(threads) == [expected] * threads


def test_an_error_in_one_task_stops_every_thread():
    with pytest.raises(ValueError):
        run_rounds(3, failing=10_000)


@pytest.mark.parametrize(("threads", "cores", "size"), [(8, 1, 1), (8, 3, 3), (2, 16, 2)])
def test_training_takes_no_more_threads_than_cores(monkeypatch, threads, cores, size):
    monkeypatch.setattr("weibo_weak.network.threads.available_cores", lambda: cores)
    with Crew.of(Runtime(threads)) as crew:
        assert crew.size == size


def test_work_does_not_wait_for_a_busy_helper():
    released = threading.Event()
    with Crew(2) as crew:
        waited = crew.later(lambda: released.wait(60))
        assert crew.map(abs, range(0, -5, -1)) == [0, 1, 2, 3, 4]
        released.set()
        assert waited()


def test_reading_ahead_keeps_the_order_and_stays_one_item_ahead():
    made = []
    with Crew(3) as crew:
        for item in crew.ahead(lambda item: made.append(item) or item, range(6)):
            assert item in made
            assert max(made) <= item + 1
    assert (item, sorted(made)) == (5, list(range(6)))
