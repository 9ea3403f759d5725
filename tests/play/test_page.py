import threading
from contextlib import contextmanager

import pytest

from chinese_ten_agents.ui.play import page_state
from chinese_ten_env import Rules
from chinese_ten_env.records import read_records
from tests.browser import (
    ALL_SIZES,
    DESKTOP,
    PHONE,
    SCREENS,
    SIZES,
    chromium,
    layout_faults,
    open_page,
)

from .games import finish_deal, seed_with_a_pick, sit

CHOICE = '.card[role="button"]'
SHOWN = """() => {
  const cards = (part) => [...part.querySelectorAll("[data-card]")].map((c) => c.dataset.card).sort();
  const seats = [...document.querySelectorAll("#own .seat"), ...document.querySelectorAll("#opponents .seat")];
  const felt = document.querySelector("#felt");
  return {
    hand: cards(felt.querySelector("#hand")),
    table: cards(felt.querySelector("#table")),
    piles: seats.map(cards),
    points: seats.map((seat) => Number(seat.querySelector(".points").textContent)),
    legal: [...felt.querySelectorAll('.card[role="button"]')].map((c) => c.dataset.card).sort(),
    fits: document.documentElement.scrollWidth <= innerWidth && felt.offsetTop + felt.offsetHeight <= innerHeight,
  };
}"""  # noqa: E501


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def table_page(browser, address, viewport=DESKTOP, pace="0", **options):
    stored = {"origin": address.rstrip("/"), "localStorage": [{"name": "pace", "value": pace}]}
    with open_page(
        browser, address, viewport, storage_state={"origins": [stored]}, **options
    ) as page:
        settle(page)
        yield page


def settle(page):
    page.wait_for_selector('body[aria-busy="false"]')


def click(page, selector):
    page.click(selector)
    settle(page)


def press(page, key):
    page.keyboard.press(key)
    settle(page)


def assert_shows(page, view):
    def names(cards):
        return sorted(card.name for card in cards)

    assert page.evaluate(SHOWN) == {
        "hand": names(view.hand),
        "table": names(view.table),
        "piles": [names(pile) for pile in view.piles],
        "points": list(view.points),
        "legal": names(view.legal),
        "fits": True,
    }


@pytest.mark.parametrize(
    ("players", "viewport"),
    [
        *zip((2, 4), SCREENS, strict=False),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [*zip((4, 2, 4, 3), SCREENS, strict=True), (2, SCREENS[2])]
        ),
    ],
    ids=str,
)
def test_a_whole_game_by_clicks(browser, serve, players, viewport):
    session = sit(players, seed=seed_with_a_pick(players))
    with table_page(browser, serve(session), viewport) as page:
        while not session.over:
            assert_shows(page, session.view)
            assert layout_faults(page) == []
            click(page, f'[data-card="{session.view.legal[0]}"]')
        assert_shows(page, session.view)
        assert layout_faults(page) == []
        assert f"{session.view.points[0]} points" in page.inner_text("#outcome")
        assert page.locator("#log li").count() == 48
        click(page, "#go-on")
        assert not session.over
        assert_shows(page, session.view)


def test_a_match_by_keyboard(browser, serve):
    session = sit(4, "taiwan", deals=2, seat=3)
    with table_page(browser, serve(session), PHONE) as page:
        press(page, "h")
        advised = page.get_attribute(".advised", "data-card")
        assert page.locator("[data-cost]").count() == 6
        assert page.get_attribute(".advised", "data-cost") == "best"
        press(page, "Enter")
        assert advised not in [card.name for card in session.view.hand]
        for _ in range(40):
            if not session.over:
                assert_shows(page, session.view)
                press(page, "ArrowLeft")
                press(page, "Enter")
        assert "the match" in page.inner_text("#outcome")


def test_the_page_adds_up_the_red_five_bonus(browser, serve):
    for seed in range(100):
        finish_deal(session := sit(4, "taiwan", seed=seed))
        view = session.view
        if view.points[0] != sum(map(view.value, view.piles[0])):
            break
    with table_page(browser, serve(session)) as page:
        assert_shows(page, view)
        assert "for the red fives" in page.inner_text("#log")
        click(page, "#own button")
        in_cards = sum(map(view.value, view.piles[0]))
        assert f"You: {view.points[0]} points\n\n{in_cards} in cards" in page.inner_text("#piles")


@pytest.mark.slow
def test_moves_fly_one_at_a_time(browser, serve):
    session = sit()
    with table_page(browser, serve(session), pace="0.5") as page:
        page.evaluate("""() => {
          const animate = Element.prototype.animate;
          window.flights = [];
          Element.prototype.animate = function (...options) {
            flights.push([this.dataset.card, document.querySelectorAll("#log li").length]);
            return animate.apply(this, options);
          };
        }""")
        while len(session.view.history) < 4:
            click(page, f'[data-card="{session.view.legal[0]}"]')
        flights = page.evaluate("flights")
        laid = [move.card.name for move in session.view.history]
        for number in (1, 2, 3):
            assert [laid[number], number] in flights
        assert_shows(page, session.view)


def test_a_reload_a_double_click_and_a_second_tab_keep_the_game(browser, serve):
    session = sit()
    address = serve(session)
    with table_page(browser, address) as page, table_page(browser, address) as behind:
        box = page.locator(CHOICE).nth(5).bounding_box()
        page.mouse.dblclick(box["x"] + 10, box["y"] + 40, delay=150)
        settle(page)
        assert len(session.view.hand) == 11
        view = session.view

        click(behind, CHOICE)
        assert "moved on" in behind.inner_text("#status")
        assert_shows(behind, view)
        page.reload()
        settle(page)
        assert_shows(page, view)

        click(page, "#new-game")
        click(page, "text=Keep playing")
        assert session.view.hand == view.hand
        click(page, "#new-game")
        click(page, "#leave-game")
        assert len(session.view.hand) == 12
        assert_shows(page, session.view)


def test_a_full_hand_is_one_row_on_a_desktop(browser, serve):
    with table_page(browser, serve(sit())) as page:
        tops = page.eval_on_selector_all("#hand .card", "cards => cards.map((c) => c.offsetTop)")
        assert (len(tops), len(set(tops))) == (12, 1)


def test_a_name_stays_text(browser, serve):
    def agent(view):
        return view.legal[0]

    agent.name = "<i>run</i>" * 12
    with table_page(browser, serve(sit(against=[agent], seat=1)), PHONE) as page:
        assert "<i>run</i>" in page.text_content("#opponents .name")
        assert page.evaluate(SHOWN)["fits"]
        click(page, "#opponents button")
        assert "<i>run</i>" in page.inner_text("#piles")
        assert page.locator("i").count() == 0


def test_a_double_enter_plays_one_card_and_stops_at_the_result(browser, serve):
    session = sit(4)
    with table_page(browser, serve(session)) as page:
        page.evaluate("Object.defineProperty(Event.prototype, 'timeStamp', { get: () => 0 })")
        while not session.over:
            before = len(session.view.history)
            for key in ("ArrowRight", "Enter"):
                press(page, key)
            after = session.view.history
            press(page, "Enter")
            assert session.view.history == after
            assert len(after) > before or session.view.history[-1].taken


def test_a_first_tap_shows_what_a_card_takes_and_a_second_plays_it(browser, serve):
    session = sit()
    card = next(card for card in session.view.hand if session.view.matches(card))
    with table_page(browser, serve(session), PHONE, has_touch=True) as page:
        page.tap(f'[data-card="{card}"]')
        assert page.locator("#table .target").count() == len(session.view.matches(card))
        assert "Tap it again" in page.inner_text("#status")
        assert session.view.history == ()
        page.tap(f'[data-card="{card}"]')
        settle(page)
        assert session.view.history[0].card == card


def test_a_click_during_a_hint_is_played(browser, serve, monkeypatch):
    session, clicked = sit(), threading.Event()
    hint, card = session.hint, session.view.legal[0]
    monkeypatch.setattr(session, "hint", lambda: clicked.wait(30) and hint())
    with table_page(browser, serve(session)) as page:
        page.click("#hint")
        page.click(f'[data-card="{card}"]')
        clicked.set()
        settle(page)
        assert session.view.history[0].card == card
        assert page.locator("[data-cost]").count() == 0


def test_the_page_sets_up_a_game_and_tells_its_rules(browser, serve):
    session = sit()
    with table_page(browser, serve(session), PHONE) as page:
        click(page, "#show-rules.primary")
        assert page.inner_text("#how-to-play").startswith("The aim is")
        assert "is 105" in page.inner_text("#rules")
        assert "red fives" not in page.inner_text("#rules")
        page.reload()
        settle(page)
        assert page.locator("#show-rules.primary").count() == 0

        click(page, "#new-game")
        page.select_option("#choose-rules", "taiwan")
        opponents = page.locator("#choose-opponents select")
        assert opponents.count() == 3
        assert "ppo" in opponents.first.inner_text()
        opponents.last.select_option("random")
        for about in ("From Taiwan", "it takes the most points", "it plays any card"):
            assert page.inner_text("#menu").count(about) == 1
        page.fill("#choose-deals", "3")
        page.select_option("#choose-win-by", "deals")
        page.click("#leave-game")
        page.wait_for_selector("#opponents .seat:nth-child(3)")
        assert [spec.name for spec in session.setup.against] == ["greedy", "greedy", "random"]
        assert session.setup.deals == 3
        click(page, "#show-rules")
        for fact in ("red fives", "bottom card", "most deals above par"):
            assert fact in page.inner_text("#rules")


def test_a_match_is_reviewed_and_downloaded_as_far_as_it_has_gone(browser, serve):
    finish_deal(session := sit(4, deals=3, seat=1))
    with table_page(browser, serve(session), PHONE) as page:
        with page.expect_download() as download:
            page.click("#download")
        (record,) = read_records(download.value.path())
        assert (len(record.deals), record.match_length, record.result) == (1, 3, None)
        page.click("#review")
        first = page.inner_text("#verdict[open] #costliest")
        session.next_deal()
        finish_deal(session)
        page.reload()
        settle(page)

        page.focus("#review")
        page.keyboard.press("Enter")
        assert page.inner_text("#verdict[open] #headline").startswith("Costliest: move")
        assert page.locator("#costliest h3").all_inner_texts() == ["Deal 2", "Deal 1"]
        assert page.inner_text("#costliest").endswith(first)
        for fact in ("≈ means too close to call", "At most 3 moves"):
            assert fact in page.inner_text("#review-note")
        assert layout_faults(page) == []
        with page.expect_popup() as replay:
            page.locator("#costliest a").last.click()
        assert "human" in replay.value.inner_text("#status:has(.cost)")
        assert "deal 1 of 3" in replay.value.inner_text("#about")
        replay.value.keyboard.press("End")
        assert "after 2 of 3 deals" in replay.value.inner_text("#outcome")
        page.keyboard.press("Escape")
        assert page.evaluate("document.activeElement.id") == "review"

        click(page, "#own button")
        assert layout_faults(page) == []
        size = page.eval_on_selector("#piles .value", "value => getComputedStyle(value).fontSize")
        assert float(size.removesuffix("px")) >= 12


def test_a_stale_tab_and_a_lost_server_are_reported(browser, serve):
    session = sit(rules="short")
    address = serve(session)
    with table_page(browser, address) as page:

        def play_in_another_tab():
            state = page.request.get(f"{address}api/state").json()
            command = {"version": state["version"], "do": "play", "card": state["legal"][0]}
            assert page.request.post(f"{address}api/command", data=command).ok

        play_in_another_tab()
        page.click("#hint")
        assert "moved on" in page.inner_text("#status.problem")
        play_in_another_tab()
        click(page, "#new-game")
        page.select_option("#choose-rules", "mini")
        page.click("#leave-game")
        page.wait_for_selector("#menu[open] :text('no new game was dealt')")
        assert session.setup.rules.name == "short"
        page.click("#leave-game")
        page.wait_for_selector("#about:text('mini')")

        finish_deal(session)
        page.reload()
        settle(page)
        page.route("**/api/command", lambda route: route.abort())
        click(page, "#go-on")
        assert "doesn't answer" in page.inner_text("#status")
        assert page.eval_on_selector("#status", "part => getComputedStyle(part).opacity") == "1"
        assert layout_faults(page) == []


LONGEST_REASON = (
    "Play 10♥: it takes 10♦ for 20 points, and the 9♣ that you keep can take A♥ later. "
)
FULLEST_TABLE = Rules(table_size=20, redeal=True)


@pytest.mark.parametrize(
    ("players", "rules", "sizes"),
    [
        (2, "standard", SIZES[1::3]),
        (4, FULLEST_TABLE, SIZES[::2]),
        *(
            pytest.param(players, rules, ALL_SIZES, marks=pytest.mark.slow)
            for players, rules in [
                *((players, "standard") for players in (2, 3, 4)),
                *((players, "main-merah") for players in (2, 3)),
                *((players, FULLEST_TABLE) for players in (2, 4)),
            ]
        ),
    ],
    ids=lambda value: str(len(value) if isinstance(value, list) else value),
)
def test_nothing_is_covered_or_off_the_screen(browser, serve, monkeypatch, players, rules, sizes):
    monkeypatch.setattr(page_state, "reason", lambda *_: (LONGEST_REASON * 4)[:260])
    session = sit(players, rules, deals=2, seed=seed_with_a_pick(players, rules=rules))
    with table_page(browser, serve(session), PHONE) as page:

        def faults_after(selector, then):
            page.click(selector)
            page.wait_for_selector(then)
            return layout_faults(page, sizes)

        assert faults_after("#hint", ".advised") == []
        assert (
            page.inner_text("#status").count("too close to call")
            == page.locator('[data-cost^="≈"]').first.count()
        )
        while session.view.pending is None:
            session.play(session.view.legal[0])
        page.reload()
        assert faults_after("#hint", ".advised") == []
        finish_deal(session)
        page.reload()
        page.wait_for_selector("#result")
        assert layout_faults(page, sizes) == []
        assert faults_after("#new-game", "#menu") == []
