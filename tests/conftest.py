import gc


def pytest_collection_finish():
    # Otherwise every full collection walks all of torch, Numba and the tests' own modules.
    gc.freeze()
    gc.set_threshold(50_000)
