"""Headless Chromium for the tests of pages. It drives the browser on PATH and downloads none."""

import os
import shutil
from contextlib import contextmanager

import pytest

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 720}
SCREENS = [{"width": w, "height": h} for w, h in ((390, 720), (720, 390), (1366, 650), (650, 1366))]

_UNSEEN = """([selector, steps]) => {
  const faults = [];
  scrollTo(0, 0);
  for (let step = 0; step < steps; step++) {
    if (step) document.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
    if (document.documentElement.scrollWidth > innerWidth) faults.push(`${step}: too wide`);
    const parts = [...document.querySelectorAll(selector)].filter((part) => part.offsetHeight);
    const boxes = parts.map((part) => part.getBoundingClientRect());
    const inside = (box) => box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
    const apart = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) < 4 || Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) < 4;
    parts.forEach((part, n) => {
      const cut = part.id === "result" && part.scrollHeight > part.clientHeight + 1;
      const covers = parts.some((other, m) => m < n && ![part.id, other.id].includes("result") && !apart(boxes[n], boxes[m]));
      if (!inside(boxes[n]) || cut || covers) faults.push(`${step}: ${part.id || part.dataset.card || part.className}`);
    });
  }
  return faults;
}"""  # noqa: E501

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def _missing(reason):
    # In CI a skip would hide that no page is tested.
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@contextmanager
def chromium():
    """A Playwright browser. Only one can be open at a time, so keep it to a module's fixture."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _missing("Playwright is not installed: pip install playwright")
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        _missing("Chromium is not on PATH: install your system's chromium package")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_page(browser, url, viewport=DESKTOP, **options):
    """A page at `url` in a fresh context. An uncaught script error fails the test."""
    context = browser.new_context(viewport=viewport, **options)
    errors = []
    try:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(url)
        yield page
    finally:
        context.close()
    assert not errors, errors


def unseen_parts(page, selector, steps=1):
    """Those that are off the screen, cut or overlapping, at each of so many presses of →."""
    return page.evaluate(_UNSEEN, [selector, steps])
