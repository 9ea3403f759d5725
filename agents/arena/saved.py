"""A pairing's results so far, kept on disk so that an interruption loses next to nothing."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.records import RecordWriter

from ..evaluation.outcomes import Outcome
from ..evaluation.pairings import Pairing
from ..storage import read_tensors, write_tensors
from ..user_code.inputs import Inputs, digest

PAIRING_VERSION = 2
_SECONDS_BETWEEN_SAVES = 5
_MAX_UNSAVED_RECORD_BYTES = 32 << 20
_MARKED_BYTES = 512


def pairing_file(
    folder: Path, pairing: Pairing, keys: Mapping[str, str], writer: RecordWriter | None
) -> Path:
    """Named by all that the folder's settings leave open, so a changed agent plays again."""
    agents = [(entrant.name, keys[entrant.name]) for entrant in pairing.entrants]
    key = json.dumps([agents, pairing.seatings, writer and str(writer.path)])
    return folder / "pairings" / f"{digest([key.encode()])}.safetensors"


def saved_deals(file: Path | None, writer: RecordWriter | None = None) -> int:
    """How many deals a file holds, once any of its games that the record lacks are added.

    It holds none if it can't be read, if its agents' files have changed, or if its record is gone.
    """
    if file is None:
        return 0
    try:
        notes, arrays, inputs = _read(file)
    except (InputError, msgspec.ValidationError):
        return 0
    if inputs.changed():
        return 0
    if writer and "record_end" in notes:
        if notes["record_mark"] != _mark(writer, int(notes["record_end"])):
            if writer.path.stat().st_size:
                raise InputError(
                    f"{writer.path} has been changed since this tournament's games went into it. "
                    "Record to a new file, and they are played again."
                )
            file.unlink()
            return 0
        if "unrecorded" in arrays:
            writer.write_lines(arrays.pop("unrecorded").tobytes())
            _write(file, arrays, inputs, writer)
    return len(arrays["points"])


def _read(file: Path) -> tuple[dict[str, Any], dict[str, Array], Inputs]:
    notes, arrays = read_tensors(file, "pairing", PAIRING_VERSION)
    return notes, arrays, msgspec.convert(notes.get("inputs", {}), Inputs).seen_from(file.parent)


def _mark(writer: RecordWriter, end: int) -> str:
    """Stands for the record's content up to `end`."""
    with open(writer.path, "rb") as record:
        record.seek(start := max(end - _MARKED_BYTES, 0))
        return digest([record.read(end - start)])


def _write(
    file: Path, arrays: dict[str, Array], inputs: Inputs, writer: RecordWriter | None
) -> None:
    notes = {"inputs": msgspec.to_builtins(inputs.stored_in(file.parent))}
    if writer:
        end = writer.path.stat().st_size
        notes |= {"record_end": end, "record_mark": _mark(writer, end)}
    write_tensors(file, "pairing", PAIRING_VERSION, notes, arrays)


class Ledger:
    """A pairing's first deals.

    Its games are saved with it before they go to the record, and dropped from it afterwards. So
    wherever it is stopped, `saved_deals` can get each of them recorded exactly once.
    """

    def __init__(self, file: Path | None, resume: bool, writer: RecordWriter | None) -> None:
        self._file, self._writer = file, writer
        self._parts: list[Outcome] = []
        self._records, self.inputs = bytearray(), Inputs()
        self._due, self._is_saved = time.monotonic() + _SECONDS_BETWEEN_SAVES, True
        if file and resume:
            _, arrays, self.inputs = _read(file)
            effort = arrays.pop("effort")
            self._parts.append(Outcome(arrays, effort))

    def add(self, part: Outcome) -> None:
        self._parts.append(Outcome(part.scores, part.effort))
        self._records += part.records
        self.inputs.add(part.inputs.seen_from(Path()))
        self._is_saved = False
        if time.monotonic() > self._due or len(self._records) > _MAX_UNSAVED_RECORD_BYTES:
            self.save()

    def outcome(self) -> Outcome:
        if len(self._parts) > 1:
            self._parts = [Outcome.joined(self._parts)]
        return self._parts[0]

    def save(self) -> None:
        if self._is_saved:
            return
        started = time.monotonic()
        outcome, lines = self.outcome(), bytes(self._records)
        arrays = {**outcome.scores, "effort": outcome.effort}
        if self._file:
            waiting = {"unrecorded": np.frombuffer(lines, np.uint8)} if self._writer else {}
            _write(self._file, arrays | waiting, self.inputs, self._writer)
        self._records.clear()
        self._is_saved = True
        if self._writer:
            self._writer.write_lines(lines)
            if self._file:
                _write(self._file, arrays, self.inputs, self._writer)
        now = time.monotonic()
        # A very long pairing is saved less often, so that saving stays a small part of its time.
        self._due = now + max(_SECONDS_BETWEEN_SAVES, 20 * (now - started))
