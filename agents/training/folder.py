"""The run folder, and reading its CSV files."""

import csv
import importlib.metadata
import io
import itertools
import json
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.files import locked, write_atomically
from chinese_ten_env.core.observations import OBSERVATION_VERSION

from ..evaluation.reports import write_json
from ..models.weights import LAST_WEIGHTS
from .config import RELEASE, Config
from .settings import load_stored_config, plain_settings

RUN_VERSION = 1

_LIBRARIES = ("chinese-ten", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")
# Not 12.000 or 1,23E+07, which may be thousands or have lost digits.
_STEP = re.compile(r"(\d{1,18})(?:[.,]00?)?")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.config = self.path / "config.toml"
        self.about = self.path / "run.json"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.last = self.path / LAST_WEIGHTS
        self.best = self.path / "best.safetensors"
        self.metrics = self.path / "metrics.csv"
        self.evaluations = self.path / "evaluations.csv"
        self.exploitability = self.path / "exploitability.csv"
        self.curve = self.path / "curve.png"
        self.snapshots = self.path / "snapshots"
        self.tensorboard = self.path / "tensorboard"

    def snapshot(self, step: int) -> Path:
        return self.snapshots / f"step-{step}.safetensors"

    def require_unused(self) -> None:
        if self.config.exists():
            raise InputError(
                f"{self.path} already holds a run. Go on with --resume {self.path}, "
                "or choose another --out."
            )
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a new or empty folder.")
        for path in vars(self).values():
            if path not in (self.path, self.tensorboard) and path.exists():
                raise InputError(f"{path} would be overwritten. Choose another --out.")

    def require_resumable(self) -> None:
        """The checkpoint is written first, so weights without one mean that it was removed."""
        if self.last.exists() and not self.checkpoint.exists():
            raise InputError(
                f"{self.checkpoint} is missing, so this run can't go on. Put it back, or start "
                f"a new run from the weights with --start-from {self.path}."
            )
        read_figures(self.metrics)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with locked(self.path, f"Another process is training in {self.path}. Stop it first."):
            for partial in (*self.path.glob(".*.partial"), *self.path.glob("snapshots/.*.partial")):
                partial.unlink()
            yield

    def write_config(self, config: Config) -> None:
        import tomli_w

        write_atomically(self.config, tomli_w.dumps(plain_settings(config)))
        with suppress(OSError, ValueError):  # The config's paths are now right for this folder.
            about = json.loads(self.about.read_bytes())
            if "folder" in about:
                write_json(self.about, about | {"folder": os.path.realpath(self.path)})

    def write_about(self, config: Config, **facts: Any) -> None:
        installed = (d for name in _LIBRARIES for d in importlib.metadata.distributions(name=name))
        about = {
            "version": RUN_VERSION,
            "release": RELEASE,
            "seed": config.seed,
            "command": sys.argv,
            "folder": os.path.realpath(self.path),
            "started": datetime.now().astimezone().isoformat(timespec="seconds"),
            "observation_version": OBSERVATION_VERSION,
            "platform": platform.platform(),
            **facts,
            "versions": {
                "python": platform.python_version(),
                **{each.name: each.version for each in installed},
            },
        }
        write_json(self.about, about)

    def read_config(self, **overrides: Any) -> Config:
        if not self.config.is_file():
            raise InputError(f"{self.path} holds no run. Give --resume a folder that train wrote.")
        return load_stored_config(self.config, **overrides)


@contextmanager
def given_or_new(out: str | os.PathLike[str] | None, label: str) -> Iterator[Path]:
    """`out`, or else a new folder named by the time, which is removed if it stays empty."""
    if out is not None:
        yield Path(out)
        return
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    Path("runs").mkdir(exist_ok=True)
    for copy in itertools.count(1):
        path = Path("runs", name if copy == 1 else f"{name}-{copy}")
        with suppress(FileExistsError):
            path.mkdir()  # At once, or runs started in the same second would share it.
            break
    try:
        yield path
    finally:
        with suppress(OSError):
            path.rmdir()


def snapshot_step(file: Path) -> int | None:
    found = re.fullmatch(r"step-(\d{1,18})\.safetensors", file.name)
    return int(found[1]) if found else None


def snapshots_in(folder: Path) -> dict[int, Path]:
    """A folder's snapshots, in the order of their steps."""
    files = folder.glob("step-*") if os.path.isdir(folder) else ()
    return dict(sorted((step, f) for f in files if (step := snapshot_step(f)) is not None))


def read_figures(path: Path) -> list[dict[str, float]]:
    """The rows of a run's CSV file of numbers, by step, however a spreadsheet has saved it.

    A missing file has no rows, and an empty cell has no key. Earlier releases wrote to
    metrics.new.csv while a spreadsheet had locked metrics.csv.
    """
    rows, spare = _rows_in(path), _rows_in(path.with_stem(f"{path.stem}.new"))
    return rows + [row for row in spare if not rows or row["step"] > rows[-1]["step"]]


def _rows_in(path: Path) -> list[dict[str, float]]:
    try:
        # A power cut can leave zeros at the end.
        text = path.read_text("utf-8-sig").rstrip("\0") if path.exists() else ""
        return sorted(_parsed_rows(text), key=lambda row: row["step"]) if text.strip() else []
    except (ValueError, csv.Error) as error:
        cause = "It is not saved as CSV in UTF-8." if isinstance(error, UnicodeError) else error
        raise InputError(f"{path}: {cause} Correct that, or move the file away.") from None


def _parsed_rows(text: str) -> Iterator[dict[str, float]]:
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        table = [(number, cells) for number, cells in lines if any(cells)]
        if table and {"step", "seconds"} <= {*table[0][1]}:
            break
    else:
        raise InputError("Its first line must name the columns, with step and seconds among them.")
    (_, header), *table = table
    is_cut = delimiter == "," and re.search(r"\n\d[-+.,\deinfa]*\Z", text)
    if is_cut and (len(table[-1][1]) < len(header) or text[-1] in "e+-"):
        table.pop()  # The run was killed in mid-line.
    has_points = any("." in cell for _, cells in table for cell in cells)
    for number, cells in table:
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise InputError(f"Line {number} has {len(cells)} cells for {len(header)} columns.")
        row: dict[str, float] = {}
        for name, cell in zip(header, cells, strict=False):
            if not cell and name not in ("step", "seconds"):
                continue
            try:
                if not name or cell != cells[header.index(name)]:
                    raise InputError("needs a column with a name of its own")
                row[name] = _number(cell, name == "step", has_points)
            except InputError as error:
                raise InputError(f"On line {number}, {brief(cell)} {error}.") from None
        yield row


def _number(cell: str, is_step: bool, has_points: bool) -> float:
    if is_step:
        if step := _STEP.fullmatch(cell):
            return int(step[1])
        raise InputError("is no step in plain digits")
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        raise InputError("is no plain number") from None
    if has_points and "," in cell:
        raise InputError("has a comma where other numbers have a point, so one marks thousands")
    return number
