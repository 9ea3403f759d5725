import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import pytest

from chinese_ten_agents.ui.play.web import listen
from chinese_ten_env import InputError
from chinese_ten_env.records import read_records

from .games import finish_deal, sit

SEED = 987654321


@pytest.fixture
def client():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


def send(client, address, state, do, card="", **options):
    command = {"version": state["version"], "do": do, "card": card}
    return client.post(address + "api/command", json=command, **options)


def state_of(client, address):
    return client.get(address + "api/state").json()


@pytest.mark.parametrize(("players", "rules", "seat"), [(2, "standard", 0), (4, "taiwan", 3)])
def test_no_response_names_a_hidden_card_or_the_seed(serve, client, players, rules, seat):
    session = sit(players, rules, deals=2, seat=seat, seed=SEED)
    address = serve(session)
    response = client.get(address + "api/state")
    while True:
        named = set(re.findall(r'"([2-9ATJQK][CDHS])"', response.text))
        hidden = {card.name for card in session.view.unseen}
        assert not named & hidden
        assert len(named | hidden) == 52
        assert str(SEED) not in response.text
        state = response.json()
        if state["over"]:
            break
        if state["dealOver"]:
            response = send(client, address, state, "next-deal")
        else:
            response = send(client, address, state, "play", state["legal"][0])
    assert len(session.points) == 2


def test_of_many_requests_on_one_state_only_one_counts(serve, client):
    session = sit()
    address = serve(session)
    state = state_of(client, address)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda c: send(client, address, state, "play", c), state["legal"]))
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 11
    assert len(session.view.hand) == 11
    assert len({answer.json()["version"] for answer in answers}) == 1
    assert send(client, address, state, "new-game").status_code == 409


def test_bad_commands_change_nothing(serve, client):
    session = sit()
    address = serve(session)
    state = state_of(client, address)
    hidden = session.view.unseen[0].name
    for do, card, status in [
        ("play", hidden, 400),
        ("play", "joker", 400),
        ("next-deal", "", 400),
        ("review", "", 400),
        ("undo", "", 422),
        ("play", "A" * 5000, 413),
    ]:
        assert send(client, address, state, do, card).status_code == status
    assert state_of(client, address) == state


def test_other_sites_are_refused(serve, client):
    address = serve(sit())
    state = state_of(client, address)
    for headers in ({"Host": "table.invalid"}, {"Origin": "http://table.invalid"}):
        assert client.get(address + "api/state", headers=headers).status_code == 403
        assert send(client, address, state, "new-game", headers=headers).status_code == 403
    assert state_of(client, address) == state


def test_only_the_page_is_served(serve, client):
    address = serve(sit())
    assert client.get(address + "main.js").headers["content-type"].startswith("text/javascript")
    for path in ("session.py", "docs", "openapi.json"):
        assert client.get(address + path).status_code == 404


def test_an_opponents_error_goes_to_the_terminal_only(serve, client, caplog):
    def careless(view):
        raise RuntimeError(f"holding {view.hand}")

    address = serve(sit(against=[careless]))
    state = state_of(client, address)
    while state["legal"]:
        answer = send(client, address, state, "play", state["legal"][0])
        state = answer.json()
    assert answer.status_code == 500
    assert "holding" not in answer.text
    assert "holding" in caplog.text
    assert len(send(client, address, state, "new-game").json()["legal"]) == 12


def test_it_listens_on_loopback_and_a_busy_port_is_named():
    with listen(0) as first:
        host, port = first.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(InputError, match=f"port {port}: .*--port"):
            listen(port)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize(
    "stop",
    ["SIGTERM", *(pytest.param(name, marks=pytest.mark.slow) for name in ("SIGINT", "SIGHUP"))],
)
def test_the_command_stops_cleanly_and_records_the_game(client, tmp_path, stop):
    path = tmp_path / "games.jsonl"
    options = ["--web", "--port", "0", "--against", "greedy", "--record", str(path)]
    command = [sys.executable, "-m", "chinese_ten_agents", "play", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heed = partial(signal.signal, getattr(signal, stop), signal.SIG_DFL)  # Even under nohup.
    with subprocess.Popen(command, preexec_fn=heed, **pipes) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            state = state_of(client, address)
            send(client, address, state, "play", state["legal"][0])
            server.send_signal(getattr(signal, stop))
            _, errors = server.communicate(timeout=60)
        finally:
            server.kill()
    assert (server.returncode, "Traceback" in errors) == (0, False)
    assert next(read_records(path)).actions[0].name == state["legal"][0]


@pytest.mark.parametrize(
    "change",
    [
        {"against": ["mine.py:bot"]},
        {"against": ["search@1000000"]},
        {"rules": "../rules.toml"},
        {"rules": "taiwan"},
        {"rules": "short", "against": ["ppo"]},
        {"deals": 0},
        {"win_by": "luck"},
    ],
    ids=str,
)
def test_a_new_game_comes_only_from_the_menu(serve, client, change):
    address = serve(sit())
    state = state_of(client, address)
    command = {
        "version": state["version"],
        "do": "new-game",
        "setup": state["menu"]["chosen"] | change,
    }
    assert client.post(address + "api/command", json=command).status_code == 400
    assert state_of(client, address) == state


def test_no_record_or_replay_is_served_before_the_deal_is_over(serve, client):
    address = serve(sit())
    assert [client.get(address + name).status_code for name in ("game.jsonl", "replay.html")] == [
        409
    ] * 2


def test_no_control_character_in_a_name_reaches_the_page(serve, client):
    def bot(view):
        return view.legal[0]

    bot.__name__ = "a\x1b[2J\u202e"
    address = serve(session := sit(against=[bot]))
    state = state_of(client, address)
    chosen = state["menu"]["chosen"]
    assert chosen["against"] == state["names"][1:] == [r"a\x1b[2J\u202e"]
    assert r"\u001b" not in client.get(address + "api/state").text

    command = {"version": state["version"], "do": "new-game", "setup": chosen}
    assert client.post(address + "api/command", json=command).status_code == 200
    finish_deal(session)
    page = client.get(address + "replay.html").text
    assert r"a\x1b[2J\u202e" in page
    assert page.replace("\n", "").isprintable()
    assert r"\u001b" not in page
