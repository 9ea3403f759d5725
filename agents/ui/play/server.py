"""Serving the web table on loopback."""

import contextlib
import os
import socket

import uvicorn
from rich.console import Console

from chinese_ten_env import Game, InputError
from chinese_ten_env.core.errors import whole_number

from ...analysis.advice.quick import quick_advice, usual_playouts
from ...analysis.advice.wording import reason
from .keeping import on_hangup
from .session import Session
from .web import make_app

LOOPBACK = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Take the port first, so that a busy one is refused before any agent is loaded."""
    try:
        return socket.create_server((LOOPBACK, whole_number("port", port, 0, 65535)))
    except OSError as error:
        raise InputError(
            f"Can't listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or --port 0 for any free one."
        ) from None


def make_server(session: Session) -> uvicorn.Server:
    config = uvicorn.Config(make_app(session), log_level="warning", lifespan="off", ws="none")
    return uvicorn.Server(config)


def serve(session: Session, listener: socket.socket, out: Console) -> None:
    """Serve until Ctrl-C."""
    server = make_server(session)
    with on_hangup(lambda: setattr(server, "should_exit", True)):
        try:
            with contextlib.suppress(KeyboardInterrupt):
                address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
                out.print(f"Open {address} in your browser. Ctrl-C closes the table.")
                server.run([listener])
        finally:
            session.save()


def prepare_hints() -> None:
    """Load or compile each kind of playouts now, so that no hint has to."""
    for rules in ("standard", "short"):
        view = Game(2, rules, seed=0).view()
        reason(view, quick_advice(view, usual_playouts(view.rules), work=0))
