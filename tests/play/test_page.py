from contextlib import contextmanager

import pytest

from tests.browser import DESKTOP, PHONE, chromium, open_page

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
def table_page(browser, address, viewport=DESKTOP, pace="0"):
    stored = {"origin": address.rstrip("/"), "localStorage": [{"name": "pace", "value": pace}]}
    with open_page(browser, address, viewport, storage_state={"origins": [stored]}) as page:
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


@pytest.mark.parametrize(("players", "viewport"), [(2, PHONE), (4, DESKTOP)])
def test_a_whole_game_by_clicks(browser, serve, players, viewport):
    session = sit(players, seed=seed_with_a_pick(players))
    with table_page(browser, serve(session), viewport) as page:
        while not session.over:
            assert_shows(page, session.view)
            click(page, f'[data-card="{session.view.legal[0]}"]')
        assert_shows(page, session.view)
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
        assert page.locator("[data-margin]").count() == 6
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
        assert page.text_content("#opponents .name") == agent.name
        assert page.evaluate(SHOWN)["fits"]
        click(page, "#opponents .pile")
        assert agent.name in page.inner_text("#piles")
        assert page.locator("i").count() == 0
