import gc

import pytest


def pytest_collection_finish():
    # Otherwise every full collection walks all of torch, Numba and the tests' own modules.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def no_sweep_figures(request, monkeypatch):
    """Drawing them takes longer than a tiny sweep does. A module's fixture still gets them."""
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("chinese_ten_agents.arena.sweep_report._saved", lambda *_: "")
