import os
import time
from functools import partial

import psutil
import pytest

from chinese_ten_agents.evaluation import workers
from chinese_ten_agents.evaluation.workers import WorkerDied, local_workers


def test_results_keep_their_order_and_a_crashed_job_runs_again(tmp_path):
    def job(number):
        if number == 0 and not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return number, os.getpid()

    with local_workers(2) as pool:
        results = [result for _, result in pool.in_order(partial(job, n) for n in range(20))]
    assert [number for number, _ in results] == list(range(20))
    assert (tmp_path / "crashed").exists()
    assert not any(psutil.pid_exists(process) for _, process in results)


def test_a_job_that_always_crashes_is_given_up_without_waiting_for_the_others(monkeypatch):
    monkeypatch.setattr(workers, "ATTEMPTS", 1)
    jobs = [partial(os._exit, 1), partial(time.sleep, 3600)]
    with pytest.raises(WorkerDied, match="_exit"), local_workers(2) as pool:
        list(pool.in_order(jobs))


@pytest.mark.slow
def test_a_worker_that_grows_as_training_does_is_kept():
    def grow():
        vars(os).setdefault("held", []).append(b"x" * 400_000_000)
        time.sleep(1.1)  # loky looks at most once a second.
        return os.getpid()

    with local_workers(1, killable=True) as pool:
        assert len({pid for _, pid in pool.in_order([grow] * 3)}) == 1
