"""One run of a sweep: train a config with one seed, then measure it."""

import csv
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import describe_error

from ..evaluation.duplicate import Evaluation
from ..evaluation.entrants import Entrant, enter
from ..evaluation.pairings import Conditions, Pairing, alone_in_each_seat
from ..evaluation.workers import Workers
from ..models.weights import Weights
from ..training.config import Config
from ..training.folder import RunFolder, snapshots_in
from ..training.run import train
from ..training.settings import plain_settings, rules_of
from ..user_code import is_code_spec
from .bundle import Bundle, with_network_kind

CURVE_DEALS = 2_000
MAX_CURVE_POINTS = 16
ONE_CORE = {"processes": 1, "threads": 1}


@dataclass(frozen=True)
class Finished:
    result: dict[str, Any]
    """The figures, or an `error`."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The run folder, if it was made on another machine."""


@dataclass(frozen=True)
class Run:
    name: str
    config: Config
    folder: Path
    opponent: Entrant
    deals: int
    evaluation_seed: int
    portable: dict[str, Any] | None = None
    """For a machine without our disk: the config, with the paths that it has there."""

    def __str__(self) -> str:
        return f"{self.name} with seed {self.config.seed}."

    @property
    def wants_gpu(self) -> bool:
        return self.config.device.lower() != "cpu"

    def __call__(self) -> Finished:
        if self.portable is None:
            return Finished(self._attempt(RunFolder(self.folder)))
        with tempfile.TemporaryDirectory(prefix="chinese-ten-") as temporary:
            folder = RunFolder(temporary)
            return Finished(self._attempt(folder), self._as_if_made_at_home(folder))

    def _attempt(self, folder: RunFolder) -> dict[str, Any]:
        try:
            if self.portable is not None:
                train(out=folder.path, **self.portable)
            elif folder.config.exists():
                train(resume=folder.path, processes=1)
            else:
                train(self.config, out=folder.path, processes=1)
            return self._measure(folder)
        except (Exception, SystemExit) as error:
            return {"error": str(error) if isinstance(error, InputError) else describe_error(error)}

    def _measure(self, folder: RunFolder) -> dict[str, Any]:
        steps = Weights.load(folder.last).steps
        files = snapshots_in(folder.snapshots) | {steps: folder.last}
        if not self.config.start_from:  # An untrained network would squash the rest of the plot.
            files.pop(0, None)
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
        return with_logged_figures({"steps": steps, **figures, "curve": curve}, folder)

    def _play(self, weights: Path, deals: int) -> dict[str, Any]:
        conditions = conditions_for(self.config, self.evaluation_seed)
        # Episode ids follow from the names, so an opponent with memory meets new ones each time.
        name = f"{self.name}, seed {self.config.seed}, {weights.stem}"
        entrants = (enter(weights, conditions.rules, name), self.opponent)
        pairing = Pairing(entrants, alone_in_each_seat(conditions.players))
        return Evaluation(pairing, conditions, max(deals, 2 * conditions.match)).run(Workers())

    def _as_if_made_at_home(self, folder: RunFolder) -> dict[str, bytes]:
        """The folder's files, with the paths of this worker turned back into the user's."""
        if not folder.config.exists():
            return {}
        against = folder.read_config().evaluation.against
        folder.write_config(self.config)
        if folder.evaluations.exists():
            table = folder.evaluations.read_bytes()
            for here, at_home in zip(against, self.config.evaluation.against, strict=True):
                table = table.replace(here.encode(), at_home.encode())
            folder.evaluations.write_bytes(table)
        for file in (folder.last, folder.best, *snapshots_in(folder.snapshots).values()):
            if file.exists():
                with_network_kind(Weights.load(file), self.config.network.kind).save(file)
        files = (file for file in folder.path.rglob("*") if file.is_file())
        return {file.relative_to(folder.path).as_posix(): file.read_bytes() for file in files}


def conditions_for(config: Config, seed: int) -> Conditions:
    """A run is measured on the game that it has learnt."""
    return Conditions(rules_of(config), seed, match=config.match, win_by=config.win_by)


def with_logged_figures(result: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """Add the times, and any exploitability. Earlier releases' results lack them."""
    logged = [{"step": 0, "seconds": 0.0}, *_figures_in(folder.metrics)]
    steps, seconds = [row["step"] for row in logged], [row["seconds"] for row in logged]
    curve = [
        point | {"seconds": float(np.interp(point["step"], steps, seconds))}
        for point in result["curve"]
    ]
    result = result | {"seconds": seconds[-1], "curve": curve}
    if exact := _figures_in(folder.exploitability):
        result |= {"exploitability": exact[-1]["exploitability"], "exploitability_curve": exact}
    return result


def _figures_in(path: Path) -> list[dict[str, float]]:
    """The rows of one of a run's CSV files, if it has that file."""
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines() if path.exists() else ())
    return [{k: int(v) if k == "step" else float(v) for k, v in row.items()} for row in rows]


def portable_settings(config: Config, bundle: Bundle) -> dict[str, Any]:
    """Pack every file that a config names."""
    settings = plain_settings(config)
    for section, key in (("opponents", "agents"), ("evaluation", "against")):
        settings[section][key] = [bundle.add_spec(spec) for spec in settings[section][key]]
    if is_code_spec(config.algorithm):
        settings["algorithm"] = bundle.add_spec(config.algorithm)
    if config.start_from:
        settings["start_from"] = bundle.add_spec(config.start_from)
        del settings["network"]["kind"]  # The packed weights name it by its new path.
    elif is_code_spec(config.network.kind):
        settings["network"]["kind"] = bundle.add_spec(config.network.kind)
    return settings
