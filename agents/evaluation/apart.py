"""Playing each seating in new processes, so that not even a module can remember another's cards."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from chinese_ten_env import InputError

from ..user_code.places import is_users, module_name_of
from .jobs import Job
from .outcomes import Outcome
from .processes import Processes
from .workers import PickledJob, Workers, sendable


def played_apart(
    jobs: Sequence[Job], workers: Workers, progress: Callable[[float], object] | None
) -> Iterator[tuple[Job, Outcome]]:
    """As `workers.in_order(jobs)`, where the first entrant is a user's."""
    agent, seatings = jobs[0].pairing.entrants[0], len(jobs[0].pairing.seatings)
    if (send := _way_to_send(jobs[0], agent.spec)) is None:
        warnings.warn(
            f"{agent.name} can't be sent to another process, so it sees every seating of a deal. "
            "For a figure to quote, give it as file.py:name.",
            stacklevel=2,
        )
        yield from workers.in_order(jobs)
        return
    outcomes: list[Outcome] = []
    for seating in range(seatings):
        with Processes(workers.slots) as pool:
            for _, outcome in pool.in_order(send(replace(job, seating=seating)) for job in jobs):
                outcomes.append(outcome)
                if progress:
                    progress(len(outcomes) / len(jobs) / seatings)
    for index, job in enumerate(jobs):
        yield job, Outcome.side_by_side(outcomes[index :: len(jobs)])


def _way_to_send(job: Job, agent: Any) -> Callable[[Job], PickledJob] | None:
    """A live agent takes its module's variables along if it can: the program may have set them."""

    def send(by_value: bool, job: Job) -> PickledJob:
        with _module_by_value(agent) if by_value else nullcontext():
            return sendable(job)

    for by_value in (True, False):
        with suppress(InputError):
            send(by_value, job)
            return functools.partial(send, by_value)
    return None


@contextmanager
def _module_by_value(agent: Any) -> Iterator[None]:
    import cloudpickle

    module = sys.modules.get(name := module_name_of(agent))
    is_due = bool(file := getattr(module, "__file__", None)) and is_users(str(file))
    is_due &= name not in cloudpickle.list_registry_pickle_by_value()
    if is_due:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        if is_due:
            cloudpickle.unregister_pickle_by_value(module)
