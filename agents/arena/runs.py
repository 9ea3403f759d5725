"""One run of a sweep: train a config with one seed, then measure it."""

import itertools
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import describe_error
from chinese_ten_env.core.files import write_atomically

from ..analysis.exact.best_response import exact_gain
from ..evaluation.duplicate import measure
from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.pairings import Conditions, Pairing
from ..evaluation.reports import write_json
from ..models.weights import Weights
from ..players.specs import is_built_in
from ..text import printable
from ..training.config import Config
from ..training.folder import RunFolder, read_figures, snapshots_in
from ..training.live import AGENT_LISTS, CODE_SETTINGS, places
from ..training.run import train, trained_agent
from ..training.settings import given_objects, load_config, plain_settings
from ..user_code.copies import is_code_spec
from ..user_code.inputs import Inputs, file_digest
from ..user_code.scope import collecting_scopes, inputs_of
from .cluster import Bundle
from .store import training_key

RESULT_VERSION = 1
CURVE_DEALS = 2_000
MAX_CURVE_POINTS = 16
ONE_CORE = {"processes": 1, "threads": 1}
RESULT_FILE, INPUTS_FILE = "result.json", "inputs.json"


class _Trained(msgspec.Struct):
    """A run's inputs.json: what it was trained from."""

    key: str
    inputs: Inputs
    version: int = 1


class _Measured(msgspec.Struct):
    """A run's result.json."""

    version: int
    opponent: str | None
    result: dict[str, Any]
    inputs: Inputs = msgspec.field(default_factory=Inputs)


Stored = TypeVar("Stored", _Trained, _Measured)


def _read(file: Path, kind: type[Stored]) -> Stored | None:
    try:
        stored = msgspec.convert(json.loads(file.read_bytes()), kind)
    except (OSError, ValueError, msgspec.ValidationError):
        return None
    stored.inputs = stored.inputs.relocated_to(file.parent)
    return stored


@dataclass(frozen=True)
class Finished:
    result: dict[str, Any]
    """The figures, or an `error`."""
    inputs: Inputs = field(default_factory=Inputs)
    """What the opponent read."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The run folder, if it was made on another machine."""


@dataclass(frozen=True)
class Run:
    name: str
    config: Config
    folder: Path
    training_key: str
    objects_key: str
    opponent: Entrant
    opponent_key: str
    conditions: Conditions
    deals: int
    portable: dict[str, Any] | None = None
    """For a machine without our disk: the config, with the paths that it has there."""

    def __str__(self) -> str:
        return f"{self.name} with seed {self.config.seed}."

    @property
    def wants_gpu(self) -> bool:
        return self.config.device.lower() != "cpu"

    @property
    def key(self) -> str:
        return self.training_key + self.objects_key

    @property
    def is_trained(self) -> bool:
        return (self.folder / RESULT_FILE).exists()

    def with_seed(self, seed: int) -> "Run":
        return replace(
            self,
            config=msgspec.structs.replace(self.config, seed=seed),
            folder=self.folder / f"seed-{seed}",
            portable=self.portable and self.portable | {"seed": seed},
        )

    def set_aside_if_stale(self, archive: Path) -> None:
        """A run of other settings is refused. One of other weights or code moves to `archive`."""
        folder = RunFolder(self.folder)
        if not folder.config.exists():
            for leftover in (RESULT_FILE, INPUTS_FILE):
                (self.folder / leftover).unlink(missing_ok=True)
        elif (reason := self._stale_inputs()) and not self._config_paths_changed():
            places = (archive / f"{n}/{self.name}/{self.folder.name}" for n in itertools.count(1))
            place = next(place for place in places if not place.exists())
            os.renames(self.folder, place)
            notice = f"Training {self.folder} again, as {reason}. The earlier run is now {place}."
            logging.getLogger("chinese_ten").warning(printable(notice))
        else:
            then, now = plain_settings(self._stored_config(**ONE_CORE)), plain_settings(self.config)
            if changed := [name for name in then | now if then.get(name) != now.get(name)]:
                raise InputError(
                    f"{self.folder} holds a run that differs in {', '.join(changed)}. "
                    "Remove it to train it again, or choose another folder."
                )

    def _stored_config(self, **overrides: Any) -> Config:
        return RunFolder(self.folder).read_config(**given_objects(self.config), **overrides)

    def _stale_inputs(self) -> str | None:
        """Why the run in its folder was not trained from today's files, if it was not."""
        stored = _read(self.folder / INPUTS_FILE, _Trained)
        if stored is None:  # Earlier releases kept none.
            is_ours = all(map(is_built_in, self.config.specs))
            return None if is_ours else "it is not known what files it was trained from"
        if changed := stored.inputs.changed():
            return f"{changed[0]} has changed"
        is_same = stored.key == self.key
        return None if is_same else "weights or code that it names have changed"

    def _config_paths_changed(self) -> bool:
        with suppress(InputError):  # An edited learner may no longer take its stored settings.
            return self._stored_config().specs != self.config.specs
        return False

    def earlier_result(self) -> dict[str, Any] | None:
        """What an earlier sweep measured, if the opponent is as it was then."""
        saved = _read(self.folder / RESULT_FILE, _Measured)
        if not saved or (saved.version, saved.opponent) != (RESULT_VERSION, self.opponent_key):
            return None
        if saved.inputs.changed() or not saved.result.keys() >= {"steps", "margin", "curve"}:
            return None
        return _with_logged_figures(saved.result, RunFolder(self.folder))

    def keep(self, finished: Finished) -> None:
        """Save the result. A run from another machine replaces any unfinished try at it."""
        if finished.files and RunFolder(self.folder).config.exists():
            shutil.rmtree(self.folder)
        for name, content in finished.files.items():
            write_atomically(self.folder / name, content)
        if "error" not in finished.result:
            inputs = finished.inputs.relocated_to(Path()).with_home(self.folder)
            weights = RunFolder(self.folder.resolve()).last
            inputs.files[str(weights)] = file_digest(weights)
            saved = _Measured(RESULT_VERSION, self.opponent_key, finished.result, inputs)
            write_json(self.folder / RESULT_FILE, msgspec.to_builtins(saved))

    def forget_unknowable_opponent(self) -> None:
        """At a sweep's end, mark the result as stale if the opponent's inputs can't be known."""
        if (saved := _read(self.folder / RESULT_FILE, _Measured)) and not saved.inputs.complete:
            saved.opponent = None
            write_json(self.folder / RESULT_FILE, msgspec.to_builtins(saved))

    def __call__(self) -> Finished:
        if self.portable is None:
            return self._attempt(RunFolder(self.folder))
        with tempfile.TemporaryDirectory(prefix="chinese-ten-") as temporary:
            folder = RunFolder(temporary)
            return replace(self._attempt(folder), files=self._files_with_users_paths(folder))

    def _attempt(self, folder: RunFolder) -> Finished:
        try:
            if not self.is_trained:
                self._train(folder)
            with collecting_scopes() as scopes:
                result = self._measure(folder)
            return Finished(result, inputs_of(scopes))
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, InputError) else describe_error(error)
            return Finished({"error": reason})

    def _train(self, folder: RunFolder) -> None:
        if self.portable is None and training_key(self.config) != self.training_key:
            raise InputError(
                "Weights or code that its config names changed during the sweep. Run it again."
            )
        stored = _read(folder.path / INPUTS_FILE, _Trained) or _Trained(self.key, Inputs())

        def note_inputs(_: object = None) -> None:
            known, file = len(stored.inputs.files), folder.path / INPUTS_FILE
            stored.inputs.add(inputs_of(scopes))
            if len(stored.inputs.files) > known or not file.exists():
                now = _Trained(self.key, stored.inputs.with_home(self.folder))
                write_json(file, msgspec.to_builtins(now))

        with collecting_scopes() as scopes:
            note_inputs()
            if self.portable is not None:
                train(out=folder.path, callback=note_inputs, **self.portable)
            elif folder.config.exists():
                objects = given_objects(self.config)
                train(resume=folder.path, processes=1, callback=note_inputs, **objects)
            else:
                train(self.config, out=folder.path, processes=1, callback=note_inputs)
            note_inputs()

    def _measure(self, folder: RunFolder) -> dict[str, Any]:
        steps = Weights.load(folder.last).steps
        files = snapshots_in(folder.snapshots) | {steps: folder.last}
        picked = np.linspace(len(files) - 1, 0, min(len(files), MAX_CURVE_POINTS)).round()
        curve = [
            {"step": step, "margin": self._play(file, min(self.deals, CURVE_DEALS))["margin"]}
            for place, (step, file) in enumerate(sorted(files.items()))
            if place in picked
        ]
        final = self._play(folder.last, self.deals)
        figures = {
            n: v for n, v in final.items() if n in ("margin", "ci95", "win_rate", "win_share")
        }
        exact = read_figures(folder.exploitability)
        if exact and exact[0]["step"] and 0 in files:  # Training skips an untrained network's.
            untrained, rules = self._entrant(files[0]), self.conditions.rules
            gain = exact_gain(untrained.agent(rules, 0), untrained.name, rules)["gain"]
            figures["exploitability_curve"] = [{"step": 0, "seconds": 0.0, "exploitability": gain}]
        return _with_logged_figures({"steps": steps, **figures, "curve": curve}, folder)

    def _entrant(self, weights: Path) -> Entrant:
        # Episode ids follow from the names, so an opponent with memory meets new ones each time.
        name = f"{self.name}, seed {self.config.seed}, {weights.stem}"
        config = self.config if self.portable is None else load_config(self.portable)
        return load_entrant(trained_agent(config, weights), self.conditions.rules, name)

    def _play(self, weights: Path, deals: int) -> dict[str, Any]:
        conditions = self.conditions
        pairing = Pairing.alone(self._entrant(weights), self.opponent, conditions.players)
        return measure(pairing, conditions, max(deals, 2 * conditions.match))

    def _files_with_users_paths(self, folder: RunFolder) -> dict[str, bytes]:
        """The folder's files, with the paths of this worker turned back into the user's."""
        if not folder.config.exists():
            return {}
        against = load_config(self.portable).evaluation.against
        folder.write_config(self.config)
        if folder.evaluations.exists():
            table = folder.evaluations.read_bytes()
            for here, at_home in zip(against, self.config.evaluation.against, strict=True):
                table = table.replace(here.encode(), at_home.encode())
            folder.evaluations.write_bytes(table)
        for file in (folder.last, folder.best, *snapshots_in(folder.snapshots).values()):
            if file.exists():
                weights = Weights.load(file)
                network = msgspec.structs.replace(weights.network, kind=self.config.network.kind)
                replace(weights, network=network).save(file)
        files = (file for file in folder.path.rglob("*") if file.is_file())
        return {file.relative_to(folder.path).as_posix(): file.read_bytes() for file in files}


def _with_logged_figures(result: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """Add the times, and any exploitability. Earlier releases' results lack them."""
    logged = [{"step": 0, "seconds": 0.0}, *read_figures(folder.metrics)]
    steps, seconds = [row["step"] for row in logged], [row["seconds"] for row in logged]
    curve = [
        point | {"seconds": float(np.interp(point["step"], steps, seconds))}
        for point in result["curve"]
    ]
    result = result | {"seconds": seconds[-1], "curve": curve}
    if exact := read_figures(folder.exploitability):
        start = [p for p in result.get("exploitability_curve", ()) if p["step"] < exact[0]["step"]]
        result["exploitability"] = exact[-1]["exploitability"]
        result["exploitability_curve"] = start + exact
    return result


def curve_points(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A result's curves as one: each point has its step and seconds, and the figures there."""
    points: dict[int, dict[str, Any]] = {}
    for point in (*result.get("exploitability_curve", ()), *result.get("curve", ())):
        step = int(point["step"])
        points[step] = points.get(step, {}) | point | {"step": step}
    return [points[step] for step in sorted(points)]


def portable_settings(config: Config, bundle: Bundle) -> dict[str, Any]:
    """Pack every file that a config names, and the code of its Python objects."""

    def packed(spec: str) -> Any:
        return (
            bundle.add_object(config.live[spec]) if spec in config.live else bundle.add_spec(spec)
        )

    settings = plain_settings(config)
    for key, table, name in places(settings, *AGENT_LISTS, *CODE_SETTINGS, "start_from"):
        if key in AGENT_LISTS:
            table[name] = list(map(packed, table[name]))
        elif key == "start_from" or is_code_spec(table[name]):
            table[name] = packed(table[name])
    return settings
