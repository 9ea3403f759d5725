"""`python -m tests.released.capture COMMIT` notes what that release offers, in a folder here.

Run it with that commit installed. A folder is never written again: later code must satisfy it.
"""

import contextlib
import gzip
import json
import pickle
import sys
import tempfile
from pathlib import Path

import gymnasium

from chinese_ten_agents import train

from . import objects
from .figures import FIGURES
from .surface import ENV_ID, command_surface, python_surface


def write_json(path, data):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in data.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def capture(folder):
    folder.mkdir()
    write_json(folder / "python.json", python_surface())
    write_json(folder / "commands.json", command_surface())
    write_json(folder / "figures.json", {name: figure() for name, figure in FIGURES.items()})
    (folder / "gymnasium-spec.json").write_text(gymnasium.spec(ENV_ID).to_json() + "\n")

    network = {"kind": f"{objects.__name__}:Linear", "critic": "observation"}
    run = train(players=3, steps=1, out="run", network=network, evaluation={"times": 0})
    objects.FORMATS = Path("formats")  # An agent keeps its path as its name.
    objects.FORMATS.symlink_to(folder.parents[1] / "formats")
    pickles = {name: pickle.dumps(thing) for name, thing in objects.made(run).items()}
    (folder / "pickles.gz").write_bytes(gzip.compress(pickle.dumps(pickles), mtime=0))
    later = {name: objects.GOES_ON[name](pickle.loads(data)) for name, data in pickles.items()}
    write_json(folder / "unpickled.json", later)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        capture(Path(__file__).parent / sys.argv[1])
