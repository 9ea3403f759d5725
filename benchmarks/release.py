"""The first release, as a peer. It needs a clone with its history."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chinese_ten_env import InputError

RELEASE = "97774f5"


@contextmanager
def release_variables() -> Iterator[dict[str, str]]:
    """Environment variables under which `python -P` imports the release."""
    with tempfile.TemporaryDirectory() as folder:
        for source, package in (("agents", "chinese_ten_agents"), ("chinese_ten_env",) * 2):
            command = ["git", "archive", f"--prefix={package}/", f"{RELEASE}:{source}"]
            archive = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True)
            if archive.returncode:
                raise InputError(f"git can't find commit {RELEASE}. Run this in a full clone.")
            subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield {**os.environ, "PYTHONPATH": folder}
