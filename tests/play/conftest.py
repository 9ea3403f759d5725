import threading
from contextlib import ExitStack

import pytest

from chinese_ten_agents.ui.play.web import listen, make_server


@pytest.fixture
def serve():
    """Serves a session on a free port of loopback, and returns the address."""
    with ExitStack() as stack:

        def start(session):
            listener = stack.enter_context(listen(0))
            server = make_server(session)
            thread = threading.Thread(target=server.run, args=([listener],))
            address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return address

        yield start
