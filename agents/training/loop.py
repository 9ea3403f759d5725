"""The training loop. The leading process updates, measures and saves; the others only update."""

import errno
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from chinese_ten_env import InputError
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.machine import usable_cores

from ..text import shell_line
from ..user_code.scope import keeping_working_folder
from . import checkpoints
from .checks import checked_config
from .compute import Diverged, torch_threads
from .config import Config
from .folder import RunFolder
from .metrics import Metrics
from .monitor import History, Monitor
from .self_play import SelfPlay
from .settings import plain_settings
from .team import ProcessLost, Team

_SECONDS_BETWEEN_LOGS = 2.0
_DISK_FULL = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", None))
_OUT_OF_MEMORY = re.compile("allocate memory|out of memory|not enough memory")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a run, which was saved."""


class Trainer:
    """The leader's side. Making one loads all that the config names, and writes nothing."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        team: Team,
        report: Callable[[float, str], object] | None = None,
        callback: Callable[[dict[str, Any]], object] | None = None,
    ) -> None:
        self._config, self._folder, self._team = config, folder, team
        self._report, self._callback = report or (lambda *_: None), callback
        self._callback_stops = False
        self._callback_error: Exception | None = None

        saved = checkpoints.read(folder, config) if folder.checkpoint.exists() else None
        self.play = SelfPlay(config, saved is not None, team)
        self._history = checkpoints.restore(self.play, *saved) if saved else History()
        self._monitor = Monitor(config, folder, min(team.size, usable_cores()))
        self._monitor.match_opponents(self._history)
        self._saved_step = self.play.steps

        processor_time = time.thread_time if config.threads == 1 else time.process_time
        self._now = processor_time if config.clock == "processor" else time.monotonic
        self._counted_until: float | None = None  # The first update compiles, and is not counted.

    @property
    def progress(self) -> float:
        if self._config.steps:
            return min(self.play.steps / self._config.steps, 1.0)
        return min(self._history.seconds / 60 / (self._config.minutes or 0), 1.0)

    def run(self) -> None:
        folder, play = self._folder, self.play
        folder.write_config(self._config)
        with (
            self._explaining_failures(),
            _stop_requests() as stop,
            torch_threads(self._config.threads),
            closing(Metrics(folder, play.steps, play.learner.figures)) as self._metrics,
        ):
            self._start()
            self._learn(stop)
            play.export_graph()
            self._save()
            if self.progress < 1 and not self._callback_stops:
                raise KeyboardInterrupt
        if self._callback_error:
            raise self._callback_error

    def _start(self) -> None:
        config, folder, play = self._config, self._folder, self.play
        if not folder.about.exists():
            precision = "bfloat16" if play.compute.bfloat16 else "float32"
            facts = {"device": str(play.compute.device), "precision": precision}
            folder.write_about(config, **facts, processes=self._team.size)
        self._report(self.progress, "starting")
        play.export_graph()
        if not folder.checkpoint.exists():
            play.weights().save(folder.snapshot(0))
            if config.start_from and config.evaluation.times:
                self._evaluate()
            self._save()
        if self._team.size > 1:  # `follow` receives these.
            header, tensors = checkpoints.state_of(play, History())
            self._team.broadcast(
                msgspec.json.encode([str(folder.path), plain_settings(config), header])
            )
            self._team.broadcast(safetensors.numpy.save(tensors))

    def _learn(self, stop: threading.Event) -> None:
        config, play, history = self._config, self.play, self._history
        logged_step, logged_at, saved_at = play.steps, history.seconds, history.seconds
        while True:
            done = self.progress == 1 or stop.is_set() or self._callback_stops
            if (before := self._team.next_update(self.progress, done)) is None:
                return
            if self._counted_until is None and self._team.size > 1 and config.evaluation.times:
                # Meanwhile the others compile the update, which this process then finds cached.
                self._monitor.warm_up(play.weights())
            figures = play.update(before)
            figures = {name: float(figures[name]) for name in play.learner.figures}
            now = self._now()
            history.seconds += now - (self._counted_until or now)
            self._counted_until = now
            self._call_back("update", figures)
            self._folder.config.stat()  # Fails if the folder was deleted.

            times = config.evaluation.times
            evaluation_is_due = int(self.progress * times) > int(before * times)
            checkpoint_is_due = history.seconds - saved_at >= config.checkpoint_seconds
            with self._off_the_clock():
                if evaluation_is_due or checkpoint_is_due:
                    play.export_graph()
                if evaluation_is_due:
                    self._evaluate()
            elapsed = history.seconds - logged_at
            if elapsed >= _SECONDS_BETWEEN_LOGS or self.progress == 1 or self._callback_stops:
                speed = (play.steps - logged_step) / elapsed if elapsed else 0.0
                logged_step, logged_at = play.steps, history.seconds
                self._metrics.log(logged_step, logged_at, {"steps_per_second": speed, **figures})
            if checkpoint_is_due:
                with self._off_the_clock():  # It draws the evaluations' plot too.
                    self._save()
                saved_at = history.seconds
            self._report(self.progress, self._status())

    def _evaluate(self) -> None:
        weights, monitor = self.play.weights(), self._monitor
        figures = monitor.measure(weights, self._history)
        weights.save(self._folder.snapshot(weights.steps))
        if monitor.finds_exploitability:
            self._report(self.progress, "finding the best response")
            figures["exploitability"] = monitor.exploitability(weights, self._history)
        self._metrics.log_evaluation(weights.steps, figures)
        self._call_back("evaluation", figures)

    def _save(self) -> None:
        """The checkpoint goes first: a resumed run writes the rest again from it."""
        folder, history = self._folder, self._history
        checkpoints.write(folder, self.play, history)
        self._saved_step = self.play.steps
        self.play.weights().save(folder.last)
        best = self._monitor.best_step(history.measurements)
        source = folder.last if best is None else folder.snapshot(best)
        if source.exists():
            write_atomically(folder.best, source.read_bytes())
        self._metrics.write_evaluations(history)

    def _call_back(self, event: str, figures: dict[str, Any]) -> None:
        """Once the callback has asked to stop or has raised, it is not called again."""
        if not self._callback or self._callback_stops:
            return
        play, seconds = self.play, self._history.seconds
        position = {"step": play.steps, "update": play.updates, "seconds": seconds}
        try:
            with self._off_the_clock(), keeping_working_folder():
                answer = self._callback(
                    {"event": event, **position, "progress": self.progress, **figures}
                )
            self._callback_stops = answer is False or answer is np.False_
        except Exception as error:  # Raised again once the run is saved.
            self._callback_stops, self._callback_error = True, error

    def _status(self) -> str:
        status = f"{self.play.steps:,} steps"
        if self._team.size > 1:
            status += f" in {self._team.size} processes"
        rows = self._history.measurements
        if latest := [row for row in rows if row.step == rows[-1].step]:
            status += f", {latest[0].margin:+.1f} against {latest[0].against[-24:]}"
        if exact := self._history.exploitability:
            status += f", exploitability {exact[-1].exploitability:.3f}"
        return status

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        started, counted_until = self._now(), self._counted_until
        yield
        if counted_until:
            self._counted_until = counted_until + self._now() - started

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        """Each message says what went wrong, what is kept, and how to go on."""
        folder = self._folder

        def message(cause: object, fix: str = "") -> str:
            kept = "There is no checkpoint."
            if folder.checkpoint.exists():
                kept = f"The checkpoint at step {self._saved_step:,} is kept."
            resume = shell_line(["chinese-ten", "train", "--resume", folder.path])
            return f"{cause} {kept} {f'{fix}, then run' if fix else 'Go on'}: {resume}"

        try:
            yield
        except KeyboardInterrupt as error:
            raise Interrupted(message("Stopped.")) from error
        except Diverged as error:
            raise InputError(message(error, f"Lower the rates in {folder.config}")) from None
        except ProcessLost as error:
            raise ProcessLost(message(error)) from None
        except OSError as error:
            if not folder.config.exists():
                raise InputError(
                    f"{folder.path} was deleted or moved during training. If it was moved, "
                    "give its new path to --resume."
                ) from None
            cause = f"Can't write {error.filename or folder.path}: {error.strerror}."
            fix = "Make room" if error.errno in _DISK_FULL else "Check its rights and the disk"
            raise InputError(message(cause, fix)) from None
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
                raise
            fix = f"Lower batch_size or games in {folder.config}"
            raise InputError(message("The memory ran out.", fix)) from None


def follow(team: Team, live: dict[str, Any]) -> Path:
    """Any other process's side: receive the run, and update until told to stop."""
    folder, settings, header = msgspec.json.decode(team.broadcast(b""))
    tensors, config = safetensors.numpy.load(team.broadcast(b"")), checked_config(settings, live)
    play = SelfPlay(config, resuming=True, team=team)
    checkpoints.restore(play, header, tensors)
    with _stop_requests() as stop, torch_threads(config.threads):
        try:
            while (progress := team.next_update(0, stop.is_set())) is not None:
                play.update(progress)
        except ProcessLost as error:
            raise ProcessLost(f"{error} Go on with --resume {shell_line([folder])}") from None
    return Path(folder)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM asks to stop after this update. The second stops at once."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    is_main = threading.current_thread() is threading.main_thread()
    # A worker process that ignores a signal leaves it to its parent.
    previous = {
        number: signal.signal(number, request)
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main and signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
