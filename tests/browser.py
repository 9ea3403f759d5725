"""Headless Chromium for the tests of pages. It drives the browser on PATH and downloads none."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 720}
SCREENS = [{"width": w, "height": h} for w, h in ((390, 720), (720, 390), (1366, 650), (650, 1366))]
SIZES = [(320, 320), (320, 568), (375, 553), (360, 640), (568, 320), (750, 342)]
# With both sides of each of the stylesheets' limits.
ALL_SIZES = [
    *SIZES,
    *[(320, 480), (320, 540), (320, 541), (390, 664), (412, 915), (480, 320), (500, 401)],
    *[
        (667, 375),
        (844, 390),
        (800, 620),
        (800, 621),
        (768, 1024),
        (999, 700),
        (1000, 320),
        (1000, 621),
    ],
    *[(1280, 800), (1366, 650), (1920, 1080)],
]

_LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8")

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


def layout_faults(page, sizes=(), frames=(None,)):
    """What layout_faults.js finds at each size, or as the page is, in a replay's `frames`."""
    if not sizes:
        return page.evaluate(_LAYOUT_FAULTS, list(frames))
    faults = []
    for width, height in sizes:
        page.set_viewport_size({"width": width, "height": height})
        faults += [f"{width}x{height}: {fault}" for fault in layout_faults(page, (), frames)]
    return faults
