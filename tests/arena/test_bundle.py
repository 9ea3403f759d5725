import importlib
import os
import subprocess
import sys
from functools import partial

import cloudpickle
import pytest

from chinese_ten_agents.arena import cluster
from chinese_ten_agents.arena.cluster import Bundle, _runner
from chinese_ten_env import InputError

FILES = {
    "packed/__init__.py": "",
    "packed/bot.py": "import os\nfrom . import near\n"
    "def play(view):\n    from .deep.far import N\n"
    "    return N + near.N + int(open(os.path.join('tables', 'n.txt')).read())\n",
    "packed/near.py": "N = 1",
    "packed/deep/far.py": "N = 20",
    "packed/unused.py": "",
    "tables/n.txt": "300",
    ".env": "",
    "venv/pyvenv.cfg": "",
}


@pytest.fixture
def project(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    yield folder
    for module in [name for name in sys.modules if name.partition(".")[0] == "packed"]:
        del sys.modules[module]


def test_a_package_runs_from_the_bundle_alone(project, tmp_path_factory):
    bundle = Bundle()
    assert bundle.add_spec("packed.bot:play") == "packed.bot:play"
    job = cloudpickle.dumps(lambda: importlib.import_module("packed.bot").play(None))
    call = partial(_runner(*bundle.places()), bundle.zipped(), job, 0)
    (project / "tables/n.txt").unlink()
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    printed = subprocess.check_output(
        [sys.executable, "-c", "import pickle, sys; print(*pickle.load(sys.stdin.buffer)())"],
        input=cloudpickle.dumps(call),
        cwd=elsewhere,
        env=os.environ | {"CHINESE_TEN_FOLDER": str(elsewhere / "files")},
    )
    assert int(printed) == 321
    assert not [*elsewhere.rglob(".env"), *elsewhere.rglob("pyvenv.cfg")]


def test_too_much_to_send_is_refused(project, monkeypatch):
    monkeypatch.setattr(cluster, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="files to send exceed"):
        Bundle().add_spec("packed.bot:play")
