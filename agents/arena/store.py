"""Results on disk, keyed by the content of all their inputs.

A key covers the weights and the code that are known before playing. What users' code reads as it
runs is stored beside the result, as `Inputs`.
"""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import msgspec
import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.files import locked, read_text
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import DealPool
from chinese_ten_env.records import RecordWriter

from ..evaluation.duplicate import duplicate_outcome
from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.jobs import Job
from ..evaluation.pairings import Conditions, Outcome, Pairing
from ..evaluation.reports import write_json
from ..evaluation.workers import Workers
from ..players.specs import AgentSpec, parse_spec
from ..storage import read_tensors, require_replaceable, write_tensors
from ..training.config import Config
from ..user_code.copies import Imported, Live, import_code, source_digests
from ..user_code.inputs import Inputs, digest, digest_of, file_digest

FOLDER_VERSION = 1
_MAX_SETTINGS_BYTES = 1 << 20
# How each report starts, even after an editor or a spreadsheet has saved it again.
_OUTPUTS = {
    "results.json": rb'(?s).*"(settings|ladder|configs)"',
    "results.csv": rb"\W*(agent|config)\b",
    "report.html": rb"(?i)\W*doctype html",
    "curves.png": rb"\WPNG",
}
_SAMPLE_DEALS = 4
PAIRING_VERSION = 2
_SECONDS_BETWEEN_SAVES = 5
_MAX_UNSAVED_RECORD_BYTES = 32 << 20
_MARKED_BYTES = 512
_UNCHANGING_AGENTS = ("random", "greedy", "counter")


def agent_key(entrant: Entrant, out: str | os.PathLike[str]) -> str:
    """For results in the folder `out`."""
    if entrant.spec.built_in in _UNCHANGING_AGENTS:
        return str(entrant.spec.built_in)
    # The same code reads other files in another copy of a project, or from another folder.
    members = [member for _, member in entrant.members] or [entrant]
    folders = [each.original.folder for each in members if isinstance(each.original, Imported)]
    places = [_relative(folder, out) for folder in folders and [os.curdir, *folders]]
    return digest_of(_our_players(), entrant.content, *places)


def _relative(path: str, start: str | os.PathLike[str]) -> str:
    with suppress(ValueError):  # On another drive.
        return os.path.relpath(os.path.realpath(path), os.path.realpath(start))
    return os.path.realpath(path)


def training_key(config: Config) -> str:
    """For the files that a config names. It is empty if that names only our scripts."""
    named = (parse_spec(spec) for spec in config.specs if spec not in config.live)
    if not (specs := [spec for spec in named if spec.built_in not in _UNCHANGING_AGENTS]):
        return ""
    agents = (spec for spec in config.opponents.agents if spec not in config.live)
    opponents = (load_entrant(spec, config.rules) for spec in agents)
    plays = [_sample_of_play(each, config.rules) for each in opponents if not each.player]
    return digest_of(*(_spec_key(spec, config.players) for spec in specs), *plays)


def objects_key(config: Config) -> str:
    """For a config's Python objects. One that can't be copied is never recognised."""
    return "".join(Live(each).frozen().content or token_hex() for each in config.live.values())


def _spec_key(spec: AgentSpec, players: int) -> str:
    parts = [f"{share} {_spec_key(member, players)}" for share, member in spec.members]
    if spec.code:
        value, _, original = import_code(spec.code, shared=False)
        parts += [original.content] if isinstance(original, Imported) else source_digests(value)
    weights = spec.weights(players)
    return digest_of(spec.built_in, spec.suffix, weights and weights.digest(), *parts)


def _sample_of_play(agent: Entrant, rules: CompleteRules) -> list[Any] | None:
    """Its points on a few fixed deals, if those repeat. They show a change in an unseen input."""
    game = (
        load_entrant("greedy", rules),
        Conditions(rules, pool=DealPool.TUNING),
        range(_SAMPLE_DEALS),
    )
    first, again = (duplicate_outcome(agent, *game).scores["points"].tolist() for _ in range(2))
    return first if first == again else None


@cache
def _our_players() -> str:
    package = Path(__file__).parent.parent
    patterns = ("players/*.py", "models/*.py", "kernels/*.py", "models/*.safetensors")
    return digest_of(
        *(file_digest(file) for each in patterns for file in sorted(package.glob(each)))
    )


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
        for name, start in _OUTPUTS.items():
            require_replaceable(folder / name, f"report of a {kind}", partial(_starts_with, start))
        yield folder


def _starts_with(pattern: bytes, file: Path) -> bool:
    with open(file, "rb") as opened:
        return bool(re.match(pattern, opened.read(200)))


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
