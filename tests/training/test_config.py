"""`python -m tests.training.test_config` writes the tables of settings in the docs again."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from chinese_ten_agents import train
from chinese_ten_agents.models.weights import SHIPPED, shipped_weights
from chinese_ten_agents.training.algorithms import ALGORITHMS, learner_class
from chinese_ten_agents.training.config import Config
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config, parse_override
from chinese_ten_env import InputError

ROOT = Path(__file__).parents[2]
GUIDES = [ROOT / "docs" / "training.md", ROOT / "docs" / "learners.md"]
NO_CONFIGS = ("house-rules", "league")
EXAMPLES = [path for path in sorted(ROOT.glob("configs/*.toml")) if path.stem not in NO_CONFIGS]


SHARED = ("games", "batch_size", "learning_rate", "muon_rate", "max_grad_norm")


def settings_rows(kind, prefix=""):
    """Each setting's name, default and meaning."""
    for field in msgspec.inspect.type_info(kind).fields:
        default = kind().rules.name if field.name == "rules" else getattr(kind(), field.name)
        if isinstance(default, msgspec.Struct):
            yield from settings_rows(type(default), f"{field.name}.")
        elif field.name not in ("learner", "live"):
            shown = "" if default is None else f"`{json.dumps(default)}`"
            yield prefix + field.name, shown, field.type.extra_json_schema["description"]


def table_of(name):
    """PSRO's leaves out PPO's settings, and each learner's those that are shared."""
    rows = {each: list(settings_rows(learner_class(each).Settings)) for each in ALGORITHMS}
    rows["settings"] = list(settings_rows(Config))
    if name == "shared":
        defaults = {(each, key): shown for each in rows for key, shown, _ in rows[each]}
        return [("setting", *ALGORITHMS, "meaning")] + [
            (f"`{key}`", *(defaults[each, key] for each in ALGORITHMS), meaning)
            for key, _, meaning in rows["ppo"]
            if key in SHARED
        ]
    elsewhere = [key for key, *_ in rows["ppo"]] if name == "psro" else SHARED
    own = [(f"`{key}`", *rest) for key, *rest in rows[name] if key not in elsewhere]
    return [("setting", "default", "meaning"), *own]


def with_current_tables(page):
    def table(marker):
        head, *rows = (f"| {' | '.join(cells)} |" for cells in table_of(marker[1]))
        lines = [head, "|---" * (head.count("|") - 1) + "|", *rows]
        return "\n".join([f"<!-- generated: {marker[1]} -->\n", *lines, "\n<!-- end -->"])

    page, found = re.subn(r"(?s)<!-- generated: (\w+) -->.*?<!-- end -->", table, page)
    assert found in (1, 1 + len(ALGORITHMS))
    return page


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.name)
def test_the_tables_of_settings_are_current(guide):
    assert guide.read_text("utf-8") == with_current_tables(guide.read_text("utf-8"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_changes_the_weights(path):
    small = {f"{load_config(path).algorithm}.games": 16, "device": "cpu"}
    model = SelfPlay(load_config(path, **small))
    before = model.network.weights().tensors
    model.update(0)
    assert any(
        (tensor != before[name]).any() for name, tensor in model.network.weights().tensors.items()
    )


def test_the_configs_of_experiments_load():
    configs = [load_config(path) for path in ROOT.glob("configs/*/*.toml")]
    assert {config.algorithm for config in configs} == set(ALGORITHMS)


def test_earlier_names_of_settings_still_load():
    qpg = {"other_rules": 0.3, "first_softness": 0.5, "last_softness": 0.1}
    today = load_config(
        algorithm="qpg", other_rules=0.3, qpg={"entropy": 0.5, "final_entropy": 0.1}
    )
    assert load_config(algorithm="qpg", qpg=qpg) == today


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_configs_never_meet_a_baseline(name, players):
    config = load_config(ROOT / "configs" / f"{name}-{players}.toml")
    weights = shipped_weights(name, players)
    assert (config.network.width, config.network.history) == (
        weights.network.width,
        weights.history,
    )
    assert (config.players, config.opponents.agents, config.start_from) == (players, (), None)


def test_the_default_config_is_the_defaults():
    assert load_config(ROOT / "configs" / "default.toml") == load_config()


@pytest.mark.parametrize(
    ("settings", "network", "rate"),
    [
        ({"players": 3}, (80, True), 0.01),
        ({"network": {"width": 48, "history": False}}, (48, False), 0.01),
        ({"network": {"depth": 2}}, (80, True), 0.003),
        ({"network": {"kind": "mlp"}}, (48, False), 0.003),
        ({"start_from": "ppo-v1"}, (96, False), 0.003),
        ({"rules": "short"}, (48, False), 0.01),
        ({"algorithm": "dmc"}, (48, False), 0.006),
    ],
    ids=str,
)
def test_ppos_defaults_follow_the_network_and_the_deck(settings, network, rate):
    config = load_config(settings)
    assert (config.network.width, config.network.history) == network
    assert config.learner["learning_rate"] == rate


def test_a_run_of_the_last_release_keeps_its_settings_at_the_new_default_width(tmp_path):
    (tmp_path / "run.json").write_text('{"processes": 1}')
    config = load_config({"network": {"width": 80}}, [tmp_path])
    assert config.learner == load_config(network={"width": 96}).learner
    assert not config.network.history


def test_flags_go_on_top_of_the_file(tmp_path):
    path = tmp_path / "run.toml"
    path.write_text("minutes = 9\nseed = 4\n[ppo]\ngames = 64\nentropy = 0.5\n")
    config = load_config(path, steps=10, seed=None, **dict([parse_override("PPO.Entropy = 0")]))
    assert (config.minutes, config.steps, config.seed) == (None, 10, 4)
    assert (config.learner["games"], config.learner["entropy"]) == (64, 0)


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean, messy = tmp_path / "clean.toml", tmp_path / "messy.toml"
    clean.write_text(
        'steps = 1000000\nreward = "par"\nremove_flip_luck = false\n[network]\nkind = "mlp"'
    )
    text = '\nSteps = 1e6\n\nREWARD = "Par"\nremove-flip-luck = false\n[Network]\nkind = "MLP"\n'
    messy.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_config(messy) == load_config(clean)


def test_paths_are_relative_to_the_config(tmp_path):
    (tmp_path / "mine.py").write_text("def first(view): return view.legal[0]")
    (tmp_path / "house.toml").write_text("must_capture = true")
    path = tmp_path / "run.toml"
    path.write_text('rules = "house.toml"\n[opponents]\nfixed = 1\nagents = "mine.py:first"')
    config = load_config(path)
    assert config.rules.must_capture
    assert config.opponents.agents == (f"{tmp_path.resolve() / 'mine.py'}:first",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("minuts = 3", "Did you mean 'minutes'"),
        ("[ppo]\nentropi = 3", "Did you mean 'ppo.entropy'"),
        ("entropy = 0.1", r"belongs under \[ppo\]"),
        ("[ppo]\nseed = 1", "above the first"),
        ("players = 5", "players"),
        ('players = "two"', "players"),
        ("minutes = -1", "minutes"),
        ("minutes = nan", "minutes"),
        ("minutes = 1\nsteps = 1", "Keep one"),
        ('reward = "dence"', "Did you mean 'dense'"),
        ('rules = "taiwan"', "4 players"),
        ("version = 2", "Upgrade"),
        ("ppo = 3", "ppo"),
        ("[network]\nwidth = 50", "multiple of 16"),
        ('[network]\nkind = "rank"', "Did you mean 'ranks'"),
        ("[opponents]\ncurrent = 0", "no opponents"),
        ('[opponents]\nagents = ["greedy"]', "go together"),
        ('[opponents]\nfixed = 1\nagents = ["gredy"]', "Did you mean 'greedy'"),
        ('[evaluation]\nagainst = ["conter"]', "Did you mean 'counter'"),
        ('start_from = "ppo"\n[network]\nkind = "mlp"', "Leave it out"),
        ('start_from = "nowhere"', "no file"),
        ('device = "abacus"', "no device"),
        ("other_rules = 0.1\nmatch = 2", "Leave match out"),
        ('other_rules = 0.1\nrules = "short"', "a short deck"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_bad_config_is_explained_and_leaves_no_folder(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run.toml", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


if __name__ == "__main__":
    for guide in GUIDES:
        guide.write_text(with_current_tables(guide.read_text("utf-8")), "utf-8")
