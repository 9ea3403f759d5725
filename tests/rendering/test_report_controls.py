from chinese_ten_agents import tournament

from ..browser import SIZES, chromium, layout_faults, open_page


def test_a_reports_controls_can_be_tapped(tmp_path):
    tournament({"long/" * 30 + name: "greedy" for name in "ab"}, deals=4, out=tmp_path)
    with chromium() as browser, open_page(browser, (tmp_path / "report.html").as_uri()) as page:
        page.click("summary")
        assert layout_faults(page, SIZES[:2]) == []
