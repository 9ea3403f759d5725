import re
import shlex
import threading

import pytest

from chinese_ten_agents import evaluate
from chinese_ten_env import InputError

COMMANDS = [
    ["evaluate", "AGENT", "--against", "random", "--seed", 3, "--auto-capture", "--deals", 500],
    ["tournament", "random", "AGENT", "--workers", 1, "--rules", "red-frog", "--players", 3],
    ["tournament", "AGENT", "random", "--workers", 1, "--players", 4, "--mixed", "--match", 2],
]


def message(run):
    return re.search(r"Error: \S+ failed in .*", run.err, re.DOTALL)[0]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("raises", r"KeyError: 'oops' \(mine.py, line \d+\)"),
        ("illegal", "is not legal"),
        ("no_card", "returned None"),
        ("quits", "SystemExit"),
    ],
)
def test_a_failure_names_the_position_and_a_command_that_repeats_it(cli, command, name, reason):
    run = cli(*(f"mine.py:{name}" if word == "AGENT" else word for word in command))
    assert run.status == 2
    assert "Traceback" not in run.err
    assert re.search(rf"mine.py:{name} failed in (deal|match) \d+ .*{reason}", run.err)
    assert len(re.search("table: (.*)", run.err)[1].split()) == 10

    program, *arguments = shlex.split(run.err.splitlines()[-1])
    again = cli(*arguments)
    assert program == "chinese-ten"
    assert arguments[-1].isdigit()
    assert message(again) == message(run)
    assert ("Traceback" in again.err) == (name != "illegal")


def test_the_failing_row_of_a_batch_is_found(cli):
    run = cli("evaluate", "mine.py:Batched", "--against", "greedy")
    assert "RuntimeError: three kings" in run.err
    assert re.search("legal: (.*)", run.err)[1].count("K") == 3


def test_a_failure_that_needs_the_agents_memory_is_repeated_with_its_whole_job(cli):
    run = cli("evaluate", "mine.py:Tired", "--against", "greedy")
    arguments = shlex.split(run.err.splitlines()[-1])[1:]
    assert arguments[-1] == "80-84"
    assert message(cli(*arguments)) == message(run)


def test_an_answer_of_the_wrong_type_is_the_agents_failure(cli):
    run = cli("evaluate", "greedy", "--against", "mine.py:Floats")
    assert re.search("mine.py:Floats failed .* not float64", run.err)


def test_a_worker_reports_the_same_failure(cli):
    arguments = ("evaluate", "mine.py:raises", "--against", "random")
    assert message(cli(*arguments, "--workers", 2)) == message(cli(*arguments))


def test_in_python_the_agents_own_error_is_the_cause():
    with pytest.raises(InputError, match="failed in deal 0") as caught:
        evaluate(lambda view: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_an_agent_that_cant_be_pickled_still_plays_in_this_process():
    lock = threading.Lock()

    def locked(view):
        with lock:
            return view.legal[0]

    assert evaluate(locked, deals=2)["deals"] == 2
    with pytest.raises(InputError, match="use one worker"):
        evaluate(locked, deals=2, workers=2)


def test_only_says_so_when_nothing_fails(cli):
    assert cli("evaluate", "mine.py:hoarder", "--only", "7-9")[:2] == (0, "No agent failed.\n")


@pytest.mark.parametrize("deals", ["x", "9-7", "-1", "0-5000"])
def test_only_refuses_what_is_no_range(cli, deals):
    assert "--only takes" in cli("evaluate", "greedy", "--only", deals).err
