"""Results on disk, keyed by the content of all their inputs.

A key covers the weights and the code that are known before playing. What users' code reads as it
runs is stored beside the result, as `Inputs`.
"""

import json
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.files import locked, read_text
from chinese_ten_env.core.observations import Array
from chinese_ten_env.records import RecordWriter

from ..evaluation.entrants import Entrant
from ..evaluation.pairings import Outcome, Pairing
from ..evaluation.reports import write_json
from ..models.weights import Weights
from ..players.specs import AgentSpec, parse_spec
from ..storage import read_tensors, write_tensors
from ..training.config import Config
from ..user_code.copies import Imported, Live, import_code, source_digests
from ..user_code.inputs import Inputs, digest, file_digest

FOLDER_VERSION = 1
_MAX_SETTINGS_BYTES = 1 << 20
_OUTPUTS = ("results.json", "results.csv", "report.html", "curves.png")
PAIRING_VERSION = 2
_SECONDS_BETWEEN_SAVES = 5
_MAX_UNSAVED_RECORD_BYTES = 32 << 20
_MARKED_BYTES = 512
_FROZEN = ("random", "greedy", "counter")


def agent_key(entrant: Entrant) -> str:
    spec = entrant.spec
    if entrant.members:
        return _joined(*(f"{share} {agent_key(each)}" for share, each in entrant.members))
    if spec.built_in in _FROZEN:
        return spec.built_in
    original = entrant.original or (None if spec.typed else Live(entrant.player).frozen())
    # An object that can't be copied can't be recognised either.
    code = original and (original.content or secrets.token_hex())
    return _joined(_our_players(), spec.built_in, spec.suffix, code, _weights_key(spec.stored))


def training_key(config: Config) -> str:
    """Of the files that a config names. It is empty if that names only our scripts."""
    specs = [spec for spec in map(parse_spec, config.specs) if spec.built_in not in _FROZEN]
    return _joined(*(_spec_key(spec, config.players) for spec in specs)) if specs else ""


def _spec_key(spec: AgentSpec, players: int) -> str:
    parts = [f"{share} {_spec_key(member, players)}" for share, member in spec.members]
    if spec.code:
        thing, _, original = import_code(spec.code, shared=False)
        parts += [original.content] if isinstance(original, Imported) else source_digests(thing)
    return _joined(spec.built_in, spec.suffix, _weights_key(spec.weights(players)), *parts)


def _weights_key(weights: Weights | None) -> str | None:
    if weights is None:
        return None
    tensors = (weights.tensors[name].tobytes() for name in sorted(weights.tensors))
    return digest([json.dumps(weights.header()).encode(), weights.graph or b"", *tensors])


@cache
def _our_players() -> str:
    package = Path(__file__).parent.parent
    patterns = ("players/*.py", "models/*.py", "kernels/*.py", "models/*.safetensors")
    return _joined(*(file_digest(file) for each in patterns for file in sorted(package.glob(each))))


def _joined(*parts: object) -> str:
    return digest(ascii(part).encode() for part in parts)


@contextmanager
def claimed_folder(
    out: str | os.PathLike[str], kind: str, settings: Mapping[str, Any]
) -> Iterator[Path]:
    """The folder of a tournament or a sweep: a new one, or one begun with the same settings."""
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for the results.")
    with locked(folder, f"Another command is at work in {folder}. Choose another folder."):
        _check(folder / f"{kind}.json", kind, {"version": FOLDER_VERSION, **settings})
        yield folder


def _check(file: Path, kind: str, settings: Mapping[str, Any]) -> None:
    folder = file.parent
    if not file.exists():
        if taken := [name for name in _OUTPUTS if (folder / name).exists()]:
            raise InputError(
                f"{folder} holds a {taken[0]} that is no {kind}'s. Choose another folder."
            )
        write_json(file, settings)
        return
    text = read_text(file, _MAX_SETTINGS_BYTES)
    try:
        earlier = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged. Choose another folder.") from None
    for name, value in settings.items():
        if earlier.get(name) != value:
            raise InputError(
                f"{folder} holds a {kind} with {name} {brief(earlier.get(name))}, not "
                f"{brief(value)}. Use the same settings to go on, or choose another folder."
            )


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
        if folder:  # Named by all that the folder's settings leave open.
            agents = [(entrant.name, keys[entrant.name]) for entrant in pairing.entrants]
            key = json.dumps([agents, pairing.seatings, writer and str(writer.path)])
            self._file = folder / "pairings" / f"{digest([key.encode()])}.safetensors"
            self.deals = self._usable_deals(self._file)

    def _usable_deals(self, file: Path) -> int:
        """0 if the file is unreadable, its agents' files have changed, or its record is gone."""
        try:
            notes, arrays = read_tensors(file, "pairing", PAIRING_VERSION)
            inputs = msgspec.convert(notes.get("inputs", {}), Inputs).seen_from(file.parent)
        except (InputError, msgspec.ValidationError):
            return 0
        if inputs.changed():
            return 0
        writer, end = self._writer, int(notes.get("record_end", 0))
        if writer and end and notes["record_mark"] != _mark(writer, end):
            if writer.path.stat().st_size:
                raise InputError(
                    f"{writer.path} has been changed since this tournament's games went into it. "
                    "Record to a new file, and they are played again."
                )
            file.unlink()
            return 0
        self._inputs = inputs
        if writer and "unrecorded" in arrays:
            writer.write_lines(arrays.pop("unrecorded").tobytes())
            self._write(arrays)
        return len(arrays["points"])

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
        self._inputs.add(part.inputs.seen_from(Path()))
        self._is_saved = False
        if time.monotonic() > self._due or len(self._records) > _MAX_UNSAVED_RECORD_BYTES:
            self._save()

    def outcome(self) -> Outcome:
        self._parts = [Outcome.joined(self._parts)]
        return self._parts[0]

    def forget_if_unknowable(self) -> None:
        """If its inputs can't all be known, it served only to go on after an interruption."""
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
            self._writer.write_lines(lines)
            self._write(arrays)
        now = time.monotonic()
        # A very long pairing is saved less often, so that saving stays a small part of its time.
        self._due = now + max(_SECONDS_BETWEEN_SAVES, 20 * (now - started))

    def _write(self, arrays: dict[str, Array]) -> None:
        if self._file:
            notes = {"inputs": msgspec.to_builtins(self._inputs.stored_in(self._file.parent))}
            if self._writer:
                end = self._writer.path.stat().st_size
                notes |= {"record_end": end, "record_mark": _mark(self._writer, end)}
            write_tensors(self._file, "pairing", PAIRING_VERSION, notes, arrays)


def _mark(writer: RecordWriter, end: int) -> str:
    """Stands for the record's content up to `end`."""
    with open(writer.path, "rb") as record:
        record.seek(start := max(end - _MARKED_BYTES, 0))
        return digest([record.read(end - start)])
