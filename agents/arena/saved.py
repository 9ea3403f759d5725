"""A pairing's results so far, kept on disk so that an interruption loses next to nothing."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.numpy

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.records import RecordWriter

from ..evaluation.outcomes import Outcome
from ..evaluation.pairings import Pairing
from .fingerprints import digest

PAIRING_VERSION = "1"
_SECONDS_BETWEEN_SAVES = 5
_MAX_UNSAVED_RECORD_BYTES = 32 << 20


def pairing_file(
    folder: Path, pairing: Pairing, fingerprints: Mapping[str, str], writer: RecordWriter | None
) -> Path:
    """Named by all that the folder's settings leave open, so a changed agent plays again."""
    agents = [(entrant.name, fingerprints[entrant.name]) for entrant in pairing.entrants]
    key = json.dumps([agents, pairing.seatings, writer and str(writer.path)])
    return folder / "pairings" / f"{digest([key.encode()])}.safetensors"


def saved_deals(file: Path | None) -> int:
    """How many deals a file holds. One that can't be read holds none, and is played again."""
    if file is None:
        return 0
    try:
        with safetensors.safe_open(file, "numpy") as saved:
            if (saved.metadata() or {}).get("version") != PAIRING_VERSION:
                return 0
            return int(saved.get_slice("points").get_shape()[0])
    except (OSError, safetensors.SafetensorError):
        return 0


class Ledger:
    """A pairing's first deals. Its games are recorded as they are saved, and so only once."""

    def __init__(self, file: Path | None, resume: bool, writer: RecordWriter | None) -> None:
        self._file, self._writer = file, writer
        self._parts: list[Outcome] = []
        self._records = bytearray()
        self._due, self._is_saved = time.monotonic() + _SECONDS_BETWEEN_SAVES, True
        if file and resume:
            arrays = safetensors.numpy.load(file.read_bytes())
            effort = arrays.pop("effort")
            self._parts.append(Outcome(arrays, effort))

    def add(self, part: Outcome) -> None:
        self._parts.append(Outcome(part.scores, part.effort))
        self._records += part.records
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
        if self._file:
            outcome = self.outcome()
            arrays = {**outcome.scores, "effort": outcome.effort}
            write_atomically(
                self._file, safetensors.numpy.save(arrays, {"version": PAIRING_VERSION})
            )
        if self._writer:
            self._writer.write_lines(bytes(self._records))
        self._records.clear()
        now = time.monotonic()
        # A very long pairing is saved less often, so that saving stays a small part of its time.
        self._due, self._is_saved = now + max(_SECONDS_BETWEEN_SAVES, 20 * (now - started)), True
