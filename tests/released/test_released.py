"""What each release offered still works, and gives the same results."""

import gzip
import json
import pickle
from pathlib import Path

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec

from chinese_ten_agents.arena.exploit import _DEALS_AFTER_TRAINING

from .figures import FIGURES
from .objects import GOES_ON
from .surface import command_surface, python_surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/python.json"))
FROM_WEIGHTS = ("players", "rules")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def noted(release, name):
    return json.loads((release / f"{name}.json").read_text())


def leaves(data, path=""):
    """Nested data as one flat dict, which is what pytest.approx compares."""
    if not isinstance(data, dict | list):
        return {path: data}
    parts = data.items() if isinstance(data, dict) else enumerate(data)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, f"{path}/{key}").items()}


def as_json(data):
    return json.loads(json.dumps(data))


def accepts_every_old_call(old, new):
    in_order = [parameter for parameter in old if parameter[1] in POSITIONAL]
    # None stands for the old default, except with weights that the old default refused.
    inferred = {p[0]: p for p in old if p[0] in FROM_WEIGHTS and len(p) == 3}
    new = [
        inferred.get(p[0], p) if p[2:] == ["None"] and p[1] == inferred.get(p[0], p)[1] else p
        for p in new
    ]
    added = [parameter for parameter in new if parameter not in old]
    return (
        new[: len(in_order)] == in_order
        and all(parameter in new for parameter in old)
        and all(len(parameter) == 3 or parameter[1].startswith("VAR") for parameter in added)
    )


def test_every_name_and_parameter_is_kept(release):
    old, new = noted(release, "python"), python_surface()
    assert [name for name in old if name not in new] == []
    assert [n for n in old if old[n] and not accepts_every_old_call(old[n], new[n] or [])] == []


def test_every_flag_is_kept_and_no_new_one_is_required(release):
    old, new = noted(release, "commands"), command_surface()
    # Its default now depends on the method. For training it is as it was.
    new["exploit --deals"]["default"] = type(old["exploit --deals"]["default"])(
        _DEALS_AFTER_TRAINING
    )
    for flag in old:
        if flag.rpartition("--")[2] in FROM_WEIGHTS and new[flag]["default"] in (None, "None"):
            new[flag]["default"] = old[flag]["default"]
    assert {flag: new.get(flag) for flag in old} == old
    commands = {flag.split()[0] for flag in old}
    added = [flag for flag in new if flag not in old and flag.split()[0] in commands]
    assert [flag for flag in added if new[flag]["required"]] == []


@pytest.mark.parametrize("name", FIGURES)
def test_seeded_figures_are_the_same(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = leaves(noted(release, "figures")[name])
    assert expected
    found = leaves(as_json(FIGURES[name]()))  # A later release may add figures.
    assert {path: found.get(path) for path in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", GOES_ON)
def test_a_pickle_goes_on_as_it_did(release, name):
    pickles = pickle.loads(gzip.decompress((release / "pickles.gz").read_bytes()))
    assert as_json(GOES_ON[name](pickle.loads(pickles[name]))) == noted(release, "unpickled")[name]


def test_a_stored_gymnasium_spec_makes_both_environments(release):
    spec = EnvSpec.from_json((release / "gymnasium-spec.json").read_text())
    assert gymnasium.make(spec).reset(seed=0)[0].shape == (992,)
    assert gymnasium.make_vec(spec, 2).reset(seed=0)[0].shape == (2, 992)
