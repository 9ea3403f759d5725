"""The training loop: update, measure, save, and stop safely."""

import errno
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.machine import usable_cores

from ..text import shell_line
from .checkpoints import History, load_checkpoint, save_checkpoint
from .compute import Diverged, tuned_for_training
from .config import Config
from .curve import plot_curve
from .folder import RunFolder
from .follower import send_run
from .live_agents import LiveAgents
from .metrics import Metrics
from .monitor import Measurement, Monitor
from .self_play import SelfPlay
from .stopping import Callback, Hook, Interrupted, stop_requests
from .team import ProcessLost, Team

Progress = Callable[[float, str], object]
"""Is told the share of the run that is done, from 0 to 1, and a line of status."""


_SECONDS_BETWEEN_LOGS = 2.0
_FULL = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", None))
_OUT_OF_MEMORY = re.compile("allocate memory|out of memory|not enough memory")


class Trainer:
    """Making one checks the whole config and writes nothing."""

    def __init__(self, config: Config, folder: RunFolder, live: LiveAgents, team: Team) -> None:
        self._config, self._folder, self._team = config, folder, team
        self._play = SelfPlay(config, folder.checkpoint.exists(), live, team)
        self._monitor = Monitor(config, self._play.rules, live, min(team.size, usable_cores()))
        self._history = History()
        if folder.checkpoint.exists():
            self._history = load_checkpoint(folder.checkpoint, self._play)
        self._saved_step = self._play.steps
        self._plot_is_stale = True
        processor = time.thread_time if config.threads == 1 else time.process_time
        self._now = processor if config.clock == "processor" else time.monotonic

    @property
    def progress(self) -> float:
        if self._config.steps:
            return min(self._play.steps / self._config.steps, 1.0)
        return min(self._history.seconds / 60 / (self._config.minutes or 0), 1.0)

    def run(self, report: Progress, callback: Callback | None = None) -> None:
        self._hook = Hook(callback)
        resume = shell_line(["chinese-ten", "train", "--resume", self._folder.path])
        self._folder.write_config(self._config)
        cut_short: BaseException | None = None
        try:
            with (
                stop_requests() as stop,
                tuned_for_training(self._config.threads),
                Metrics(
                    self._folder, self._play.steps, self._play.learner.figures
                ) as self._metrics,
            ):
                self._start(report)
                self._learn(report, stop)
                self._play.export_graph()
                self._save()
        except Diverged as error:
            raise InputError(
                f"{error} The checkpoint at step {self._saved_step:,} is kept. Lower the rates "
                f"in {self._folder.config}, then run: {resume}"
            ) from None
        except ProcessLost as error:
            raise ProcessLost(
                f"{error} The checkpoint at step {self._saved_step:,} is kept. Go on: {resume}"
            ) from None
        except OSError as error:
            raise InputError(f"{self._why_unwritable(error)}, then run: {resume}") from None
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
                raise
            raise InputError(
                f"The memory ran out. The checkpoint at step {self._saved_step:,} is kept. Lower "
                f"batch_size or games in {self._folder.config}, then run: {resume}"
            ) from None
        except KeyboardInterrupt as error:
            cut_short = error  # Even at the very end: the last weights may not be written yet.
        if self._hook.error:
            raise self._hook.error
        if cut_short or (self.progress < 1 and not self._hook.stopped):
            raise Interrupted(
                f"Stopped, and saved at step {self._saved_step:,}. Go on: {resume}"
            ) from cut_short

    def _why_unwritable(self, error: OSError) -> str:
        folder = self._folder
        if not folder.config.exists():
            with suppress(OSError):
                folder.write_config(self._config)
                save_checkpoint(folder.checkpoint, self._play, self._history)
                self._play.weights().save(folder.last)
                return (
                    f"{folder.path} was deleted or moved during training. It is made again at step "
                    f"{self._play.steps:,}, without its logs and snapshots. Leave it in place"
                )
        kept = "There is no checkpoint."
        if folder.checkpoint.exists():
            kept = f"The checkpoint at step {self._saved_step:,} is kept."
        fix = "Make room" if error.errno in _FULL else "Check its rights and the disk"
        return f"Can't write {error.filename or folder.path}: {error.strerror}. {kept} {fix}"

    def _start(self, report: Progress) -> None:
        play, folder = self._play, self._folder
        if not folder.about.exists():
            precision = "bfloat16" if play.compute.bfloat16 else "float32"
            facts = {"device": str(play.compute.device), "precision": precision}
            folder.write_about(self._config, **facts, processes=self._team.size)
        report(self.progress, "starting")
        play.export_graph()
        if not folder.checkpoint.exists():
            play.weights().save(folder.snapshot(0))
            if self._config.start_from and self._config.evaluation.times:
                self._evaluate(report)
            self._save()
        if self._team.size > 1:
            send_run(self._team, play, folder.path)

    def _learn(self, report: Progress, stop: threading.Event) -> None:
        play, history = self._play, self._history
        logged_step, logged_at = play.steps, history.seconds
        saved_at, clock = history.seconds, None
        while True:
            done = self.progress == 1 or stop.is_set() or self._hook.stopped
            if (before := self._team.next_update(self.progress, done)) is None:
                return
            figures = play.update(before)
            now = self._now()  # The first update, which compiles, is not on the clock.
            history.seconds += now - (clock or now)
            clock = now
            clock += self._tell("update", {n: float(figures[n]) for n in play.learner.figures})
            self._folder.config.stat()  # Saving would make half of a deleted folder again.
            is_due = self._monitor.is_due(before, self.progress)
            if is_due or history.seconds - saved_at >= self._config.checkpoint_seconds:
                started = self._now()
                play.export_graph()
                clock += self._now() - started
            if is_due:
                clock += self._evaluate(report)
            elapsed = history.seconds - logged_at
            if elapsed >= _SECONDS_BETWEEN_LOGS or self.progress == 1 or self._hook.stopped:
                speed = (play.steps - logged_step) / elapsed if elapsed else 0.0
                logged_step, logged_at = play.steps, history.seconds
                position = {"step": logged_step, "seconds": logged_at, "steps_per_second": speed}
                self._metrics.log(figures | position)
            if history.seconds - saved_at >= self._config.checkpoint_seconds:
                self._save()
                saved_at = history.seconds
            report(self.progress, self._status())

    def _status(self) -> str:
        status = f"{self._play.steps:,} steps"
        if self._team.size > 1:
            status += f" in {self._team.size} processes"
        rows = self._history.measurements
        if latest := [row for row in rows if row.step == rows[-1].step]:
            status += f", {latest[0].margin:+.1f} against {latest[0].against[-24:]}"
        if exact := self._history.exploitability:
            status += f", exploitability {exact[-1].exploitability:.3f}"
        return status

    def _tell(self, event: str, figures: dict[str, Any]) -> float:
        """Returns the seconds that the callback took, which don't count as training time."""
        started, seconds = self._now(), self._history.seconds
        position = {"step": self._play.steps, "update": self._play.updates, "seconds": seconds}
        self._hook({"event": event, **position, "progress": self.progress, **figures})
        return self._now() - started

    def _evaluate(self, report: Progress) -> float:
        """Returns the seconds that don't count as training time."""
        figures = self._monitor.figures(self._measure())
        seconds = self._measure_exactly(report)
        if self._monitor.is_exact:
            figures["exploitability"] = self._history.exploitability[-1].exploitability
        return seconds + self._tell("evaluation", figures)

    def _measure(self) -> list[Measurement]:
        weights, history = self._play.weights(), self._history
        rows = self._monitor.measure(weights, history.seconds, history.measurements, self._folder)
        weights.save(self._folder.snapshot(weights.steps))
        history.measurements += rows
        self._metrics.log_measurements(rows)
        self._plot_is_stale = True
        return rows

    def _measure_exactly(self, report: Progress) -> float:
        """Returns the seconds that it took, which don't count as training time."""
        started, history = self._now(), self._history
        if self._monitor.is_exact:
            report(self.progress, "finding the best response")
            history.exploitability.append(
                self._monitor.exploitability(self._play.weights(), history.seconds)
            )
            self._metrics.log_exploitability(history.exploitability[-1])
        return self._now() - started

    def _save(self) -> None:
        """The checkpoint goes first: a resumed run writes the rest again from it."""
        folder, rows = self._folder, self._history.measurements
        save_checkpoint(folder.checkpoint, self._play, self._history)
        self._saved_step = self._play.steps
        self._play.weights().save(folder.last)
        best = self._monitor.best_step(rows)
        source = folder.last if best is None else folder.snapshot(best)
        if source.exists():
            write_atomically(folder.best, source.read_bytes())
        self._metrics.write_evaluations(self._history)
        if (rows or self._history.exploitability) and self._plot_is_stale:
            plot_curve(folder.curve, rows, self._history.exploitability)
            self._plot_is_stale = False
