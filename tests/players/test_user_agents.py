import copy
import pickle

import numpy as np
import pytest

from chinese_ten_agents import make_agent
from chinese_ten_env import InputError, View

from .positions import random_positions

SOURCE = """
import numpy as np

def hoarder(view):
    return min(view.legal, key=view.value)

def by_name(view):
    return view.legal[-1].name

def gambler(view, rng):
    return rng.choice(view.legal)

def forgetful(view):
    pass

class Counting:
    def __init__(self, players, seed):
        self.made_with, self.calls = (players, seed), 0

    def act(self, observations, masks, seeds=None):
        self.calls += 1
        return np.array([np.flatnonzero(m)[self.calls % m.sum()] for m in masks.astype(int)])

    def preferences(self, observations, masks):
        return self.made_with

class Needy:
    def __init__(self, depth):
        pass

number = 3
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "my agents.py"
    path.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    return path


def test_a_function_gets_views_and_may_answer_by_name(file):
    observations, masks = random_positions(30)
    views = [View(observation) for observation in observations]
    cheapest = make_agent(f"{file}:hoarder").act(observations, masks)
    highest = make_agent(f"{file}:by_name").act(observations, masks)
    assert cheapest.tolist() == [min(view.legal, key=view.value) for view in views]
    assert highest.tolist() == [view.legal[-1] for view in views]


def test_a_function_that_asks_for_rng_gets_one_from_its_seed(file):
    agent, positions = make_agent(f"{file}:gambler"), random_positions(30)
    first, again, other = (agent.act(*positions, np.arange(30) + n).tolist() for n in (0, 0, 99))
    assert first == again != other


def test_a_class_gets_what_it_asks_for(file):
    assert make_agent(f"{file}:Counting", 3, seed=7).preferences(None, None) == (3, 7)


def test_copies_keep_an_agents_state(file):
    agent, positions = make_agent(f"{file}:Counting"), random_positions(30)
    first = agent.act(*positions).tolist()
    copies = [copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    second = agent.act(*positions).tolist()
    assert first != second
    assert [other.act(*positions).tolist() for other in copies] == [second] * 2


def test_a_module_is_found_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "home_made_agents.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    observations, masks = random_positions(5)
    cards = make_agent("home_made_agents:by_name").act(observations, masks)
    assert masks[np.arange(5), cards].all()


@pytest.mark.parametrize(
    ("name", "message"),
    [("horder", "Did you mean 'hoarder'"), ("Needy", "may ask only"), ("number", "not an agent")],
)
def test_what_is_no_agent_is_refused(file, name, message):
    with pytest.raises(InputError, match=message):
        make_agent(f"{file}:{name}")


def test_faults_in_the_users_code_are_located(file):
    with pytest.raises(InputError, match="returned None"):
        make_agent(f"{file}:forgetful").act(*random_positions(1))
    file.write_text("\n\n1 / 0\n")
    with pytest.raises(InputError, match=r"ZeroDivisionError.*my agents.py, line 3"):
        make_agent(f"{file}:hoarder")
