import pytest

from chinese_ten_agents.ui.replay import page_of
from chinese_ten_agents.ui.replay.frames import replay_of
from chinese_ten_env import Rules

from ..browser import ALL_SIZES, SIZES, chromium, layout_faults, open_page
from ..records.games import recorded

HOSTILE = "</script><img src=x>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def caption(page):
    return page.text_content("#status").replace("\ufe0e", "")


def test_the_keys_step_through_a_page_that_loads_nothing(browser, replay, games, tmp_path):
    file = tmp_path / "game.html"
    assert replay(games, "--agent", "counter", "--html", file)[0] == 0
    story = replay_of(recorded()[0], agent="counter")
    frames = story.frames
    costly = next(index for index, frame in enumerate(frames) if index and frame.cost)
    with open_page(browser, file.as_uri()) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.reload()
        assert requests == [file.as_uri()]
        page.focus("#slider")
        keys = [("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1)]
        for key, index in [*keys, ("End", -1), ("ArrowRight", -1), ("Home", 0), ("c", costly)]:
            page.keyboard.press(key)
            assert caption(page).startswith(frames[index].caption)
        page.reload()
        frame = frames[costly]
        assert caption(page) == f"{frame.caption} −{frame.cost:.1f}{frame.opinion.verdict}"
        shown = page.eval_on_selector_all("[data-cost]", "all => all.map((c) => c.dataset.cost)")
        assert sorted(shown) == sorted(frame.opinion.labels.values())
        assert page.locator("#table .card").count() == len(frame.scene.table)
        assert page.get_attribute(".chosen", "data-card") == frame.chosen.name
        marks = [f"−{each.cost:.1f}" for each in frames if each.cost]
        assert page.locator("#log .cost").all_inner_texts() == marks

        worst = story.costliest[0]
        assert (
            page.inner_text("#headline") == f"Costliest: move {worst.move}, {worst.cost:.1f} points"
        )
        page.click("#headline")
        assert caption(page).startswith(worst.caption)
        row = page.locator("#log button").nth(12)
        row.scroll_into_view_if_needed()
        place = row.bounding_box()
        row.click()
        assert row.bounding_box() == place
        page.click("#next")
        assert caption(page).startswith(frames[13].caption)


def hardest_frames(frames):
    """The first, those with the most table cards and the most words, a pick, and the result."""
    measures = [
        lambda frame: len(frame.scene.table),
        lambda frame: len(frame.caption + frame.opinion.verdict) * bool(frame.move),
        lambda frame: len(frame.scene.picks),
    ]
    return sorted({0, *(frames.index(max(frames, key=each)) for each in measures), len(frames) - 1})


GAMES = [(2, "main-merah", None), (4, Rules(table_size=20, redeal=True), None), (3, "standard", 0)]


@pytest.mark.parametrize(
    ("players", "rules", "seat", "sizes"),
    [
        *((*game, SIZES[start::2]) for start, game in zip((1, 0, 1), GAMES, strict=True)),
        *(
            pytest.param(*game, ALL_SIZES, marks=pytest.mark.slow)
            for game in [*GAMES, (2, "standard", None), (4, "taiwan", None)]
        ),
    ],
    ids=lambda value: str(len(value) if isinstance(value, list) else value),
)
def test_the_fullest_frames_fit_and_names_stay_text(browser, tmp_path, players, rules, seat, sizes):
    names = [HOSTILE, "w" * 300 + "/seed-1", "w" * 300 + "/seed-2", "撿紅點"][:players]
    record, file = recorded(players, rules, names=names)[0], tmp_path / "a.html"
    remarks = {"agent": "greedy", "beliefs": True} if seat == 0 or sizes == ALL_SIZES else {}
    story = replay_of(record, seat=seat, **remarks)
    file.write_text(page_of(story), "utf-8")
    with open_page(browser, file.as_uri()) as page:
        assert page.locator("#opponents .card.back").count() == (0 if seat is None else 16)
        assert layout_faults(page, sizes, hardest_frames(story.frames)) == []
        assert page.text_content("#own .name") == HOSTILE
        assert page.text_content("#opponents .name").endswith("1")
        assert page.locator("#result tbody tr").count() == players
        assert page.locator("img").count() == 0
