import pytest

from chinese_ten_agents.ui.replay.frames import replay_of
from chinese_ten_agents.ui.replay.page import page_of

from ..browser import DESKTOP, PHONE, chromium, open_page
from ..records.games import recorded

HOSTILE = "</script><img src=x onerror=document.body.remove()>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def test_the_keys_step_through_a_page_that_loads_nothing(browser, replay, games, tmp_path):
    file = tmp_path / "game.html"
    assert replay(games, "--agent", "counter", "--html", file)[0] == 0
    frames = replay_of(recorded()[0], agent="counter").frames
    costly = next(index for index, frame in enumerate(frames) if index and frame.costly)
    with open_page(browser, file.as_uri()) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.reload()
        assert requests == [file.as_uri()]
        page.focus("#slider")
        keys = [("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1)]
        for key, index in [*keys, ("End", -1), ("ArrowRight", -1), ("Home", 0), ("c", costly)]:
            page.keyboard.press(key)
            assert page.inner_text("#caption") == frames[index].caption
        frame = frames[costly]
        assert page.locator(".figure").all_inner_texts() == list(frame.opinion.labels.values())
        assert page.locator("#table .card").count() == len(frame.scene.table)
        assert page.locator(".card.chosen").count() == 1
        assert page.locator("#moves .costly").count() == 6
        page.click("#moves li:nth-child(4) button")
        page.click("#next")
        assert page.inner_text("#caption") == frames[4].caption


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_every_frame_fits_and_names_stay_text(browser, tmp_path, viewport):
    record, _ = recorded(3, "main-merah", names=[HOSTILE, "撿紅點", "w" * 300])
    story, file = replay_of(record, seat=0), tmp_path / "game.html"
    file.write_text(page_of(story), "utf-8")
    with open_page(browser, file.as_uri(), viewport) as page:
        assert page.locator("#others .card.back").count() == 14
        for _ in story.frames:
            assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
            page.keyboard.press("ArrowRight")
        assert page.inner_text("#own .name") == HOSTILE
        assert page.locator(".result").count() == 3
        assert page.locator("img").count() == 0
