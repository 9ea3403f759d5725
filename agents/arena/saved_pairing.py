"""A tournament's games on disk, so that it can go on after a stop."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from secrets import token_hex

import msgspec
import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.records import RecordWriter

from ..evaluation.jobs import Job
from ..evaluation.pairings import Conditions, Outcome, Pairing
from ..evaluation.workers import Workers
from ..storage import read_tensors, write_tensors
from ..user_code.inputs import Inputs, digest

PAIRING_VERSION = 2
_SECONDS_BETWEEN_SAVES = 5
_MAX_UNSAVED_RECORD_BYTES = 32 << 20
_MARKED_BYTES = 512


class SavedPairing:
    """A pairing's first deals, saved often so that an interruption loses next to nothing.

    Games are saved here before they go to the record file, and dropped from here afterwards. So
    wherever a tournament is stopped, each game is recorded exactly once.
    """

    def __init__(
        self,
        folder: Path | None,
        pairing: Pairing,
        keys: Mapping[str, str],
        writer: RecordWriter | None,
    ) -> None:
        self._writer, self._records, self._inputs = writer, bytearray(), Inputs()
        self._parts: list[Outcome] = []
        self._due, self._is_saved = 0.0, True
        self._file, self.deals = None, 0
        if folder:  # The name hashes what tournament.json does not fix.
            agents = [(entrant.name, keys[entrant.name]) for entrant in pairing.entrants]
            key = json.dumps([agents, pairing.seatings, writer and str(writer.path)])
            self._file = folder / "pairings" / f"{digest([key.encode()])}.safetensors"
            self.deals = self._usable_deals(self._file)

    def _usable_deals(self, file: Path) -> int:
        """0 if the file is unreadable, its agents' files have changed, or its record is gone."""
        try:
            notes, arrays = read_tensors(file, "pairing", PAIRING_VERSION)
            inputs = msgspec.convert(notes.get("inputs", {}), Inputs).relocated_to(file.parent)
        except (InputError, msgspec.ValidationError):
            return 0
        if inputs.changed():
            return 0
        writer, end = self._writer, int(notes.get("record_end", 0))
        if writer and end and notes["record_mark"] != _tail_digest(writer, end):
            if writer.path.stat().st_size:
                raise InputError(
                    f"{writer.path} has been changed since this tournament's games went into it. "
                    "Record to a new file, and they are played again."
                )
            file.unlink()
            return 0
        self._inputs = inputs
        if writer and "unrecorded" in arrays:
            writer.write_encoded(arrays.pop("unrecorded").tobytes())
            self._write(arrays)
        return len(arrays["points"])

    def verify(self, pairing: Pairing, conditions: Conditions, pool: Workers) -> None:
        """If an input can't be known, play the first deals again, and start over if they differ."""
        if self._inputs.complete or not (self._file and self.deals):
            return
        job = Job(pairing, conditions, next(pairing.split(range(self.deals))))
        saved = read_tensors(self._file, "pairing", PAIRING_VERSION)[1]["points"][: len(job.deals)]
        plays = (
            pool.submit(replace(job, pairing=replace(pairing, id=token_hex()))) for _ in range(2)
        )
        first = next(plays).result().scores["points"]
        # An agent with unseeded chance differs every time, which shows no change.
        if (first != saved).any() and (first == next(plays).result().scores["points"]).all():
            self.deals, self._inputs = 0, Inputs()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Only one pairing at a time is in memory."""
        if self._file and self.deals:
            arrays = read_tensors(self._file, "pairing", PAIRING_VERSION)[1]
            effort = arrays.pop("effort")
            self._parts = [Outcome(arrays, effort)]
        self._due = time.monotonic() + _SECONDS_BETWEEN_SAVES
        try:
            yield
        finally:
            self._save()
            self._parts = []

    def add(self, part: Outcome) -> None:
        self._parts.append(Outcome(part.scores, part.effort))
        self._records += part.records
        self._inputs.add(part.inputs.relocated_to(Path()))
        self._is_saved = False
        if time.monotonic() > self._due or len(self._records) > _MAX_UNSAVED_RECORD_BYTES:
            self._save()

    def outcome(self) -> Outcome:
        self._parts = [Outcome.joined(self._parts)]
        return self._parts[0]

    def forget_if_unknowable(self) -> None:
        """At a tournament's end, delete the games of agents whose inputs can't all be known."""
        if self._file and not self._inputs.complete:
            self._file.unlink(missing_ok=True)

    def _save(self) -> None:
        if self._is_saved:
            return
        started, outcome, lines = time.monotonic(), self.outcome(), bytes(self._records)
        arrays = {**outcome.scores, "effort": outcome.effort}
        self._write(arrays | ({"unrecorded": np.frombuffer(lines, np.uint8)} if lines else {}))
        self._records.clear()
        self._is_saved = True
        if self._writer:
            self._writer.write_encoded(lines)
            self._write(arrays)
        now = time.monotonic()
        # A very long pairing is saved less often, so that saving stays a small part of its time.
        self._due = now + max(_SECONDS_BETWEEN_SAVES, 20 * (now - started))

    def _write(self, arrays: dict[str, Array]) -> None:
        if self._file:
            notes = {"inputs": msgspec.to_builtins(self._inputs.with_home(self._file.parent))}
            if self._writer:
                end = self._writer.path.stat().st_size
                notes |= {"record_end": end, "record_mark": _tail_digest(self._writer, end)}
            write_tensors(self._file, "pairing", PAIRING_VERSION, notes, arrays)


def _tail_digest(writer: RecordWriter, end: int) -> str:
    """A digest of the last bytes before `end`."""
    with open(writer.path, "rb") as record:
        record.seek(start := max(end - _MARKED_BYTES, 0))
        return digest([record.read(end - start)])
