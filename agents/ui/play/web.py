"""The web table's server, on loopback. Its routes serve its own page, and may change with it."""

import logging
import os
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import resources
from typing import Any, Literal

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel
from rich.console import Console

from chinese_ten_env import Card, Game, InputError
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.records.record import encode

from ...analysis.advice.estimates import quick_advice
from ...analysis.advice.wording import reason
from ...players.factory import default_agent
from ...players.guide import default_guide
from .. import table as shared_table
from ..console import console
from ..replay import MAX_DEALS, page_of
from ..replay.frames import Replay, replay_of
from .page_state import Menu, page_hint, page_review, page_state
from .session import OpponentFailed, Session, on_hangup

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 4096
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_log = logging.getLogger(__name__)


class NewGame(BaseModel):
    rules: str
    against: list[str]
    deals: int
    win_by: str


class Command(BaseModel):
    version: str
    """The version of the state that the person was looking at."""
    do: Literal["play", "hint", "next-deal", "new-game", "review"]
    card: str = ""
    setup: NewGame | None = None


class SharedTable:
    """One session for every tab. A command counts only if it was made on the current state."""

    def __init__(self, session: Session) -> None:
        self._session, self._menu = session, Menu(session.setup)
        self._reviewed: Replay | None = None
        self._lock = threading.Lock()
        # Random, so that a page left over from an earlier server can't match by chance.
        self._game = self._version = secrets.token_hex(8)

    def state(self) -> dict[str, Any]:
        with self._lock:
            return self._state()

    def obey(self, command: Command) -> tuple[int, dict[str, Any]]:
        """An HTTP status, and the state afterwards with any hint or problem."""
        with self._lock:
            if command.version != self._version:
                dropped = ", so no new game was dealt" * (command.do == "new-game")
                problem = f"The game had moved on in another tab{dropped}."
                return 409, self._state(problem=problem)
            try:
                status, news = 200, self._run(command)
            except Exception as error:
                if isinstance(error, InputError) and not isinstance(error, OpponentFailed):
                    return 400, self._state(problem=str(error))  # Nothing has changed.
                # An agent's error may name its cards, so only the terminal gets it.
                _log.error("Error: %s", error, exc_info=not isinstance(error, InputError))
                status, news = 500, {"problem": "That failed. The terminal says why."}
            if command.do not in ("hint", "review"):
                self._version = secrets.token_hex(8)
            if command.do == "new-game":
                self._game, self._reviewed = self._version, None
            return status, self._state(**news)

    def replay_page(self) -> str:
        with self._lock:
            return page_of(self._replay())

    def record(self) -> bytes:
        with self._lock:
            return encode(self._session.finished_deals()[0])

    def _replay(self) -> Replay:
        """The finished deals, as the person saw them. Each one's moves are judged only once."""
        record, seat = self._session.finished_deals()
        deals = range(1, len(record.deals) + 1)[-MAX_DEALS:]
        kept = [f for f in self._reviewed.frames if f.deal in deals] if self._reviewed else []
        new = range(kept[-1].deal + 1, deals.stop) if kept else deals
        if new or self._reviewed is None:
            replay = replay_of(record, new, seat, default_agent(record.rules))
            self._reviewed = replay._replace(frames=kept + replay.frames)
        return self._reviewed

    def _run(self, command: Command) -> dict[str, Any]:
        """Returns what the page needs besides the state."""
        session = self._session
        if command.do == "hint":
            return {"hint": page_hint(session)}
        if command.do == "review":
            return {"review": page_review(self._replay(), session.setup.deals > 1)}
        if command.do == "new-game":
            chosen = command.setup
            session.new_game(self._menu.setup(**chosen.model_dump()) if chosen else None)
        elif command.do == "next-deal":
            session.next_deal()
        else:
            session.play(Card(command.card))
        return {}

    def _state(self, **news: Any) -> dict[str, Any]:
        menu = self._menu.state(self._session.setup)
        ids = {"game": self._game, "version": self._version}
        return {**ids, "menu": menu, **page_state(self._session), **news}


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, whole_number("port", port, 0, 65535)))
    except OSError as error:
        raise InputError(
            f"Can't listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or --port 0 for any free one."
        ) from None


def serve(session: Session, listener: socket.socket, out: Console) -> None:
    """Serve until Ctrl-C."""
    with console(stderr=True).status("Preparing hints"):
        for rules in "standard", "short":  # Compile both kinds of playouts, so that no hint has to.
            view = Game(2, rules, seed=0).view()
            reason(view, quick_advice(view, default_guide(view.rules), work=0))
    server, address = make_server(session), f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
    with on_hangup(lambda: setattr(server, "should_exit", True)):
        try:
            with suppress(KeyboardInterrupt):
                out.print(f"Open {address} in your browser. Ctrl-C closes the table.")
                server.run([listener])
        finally:
            session.save()


def make_server(session: Session) -> uvicorn.Server:
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(openapi_url=None)
    table = SharedTable(session)
    files = {
        file.name: (file.read_bytes(), _MEDIA_TYPES[kind])
        for package in (__package__, shared_table.__name__)
        for file in resources.files(package).iterdir()
        if (kind := file.name.rpartition(".")[2]) in _MEDIA_TYPES
    }
    files["index.html"] = shared_table.rendered(__package__, "index.html").encode(), "text/html"

    @app.middleware("http")
    async def guard(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request) or await handle(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.get("/api/state")
    def state() -> Response:
        return JSONResponse(table.state())

    @app.post("/api/command")
    def obey(command: Command) -> Response:
        status, state = table.obey(command)
        return JSONResponse(state, status)

    @app.exception_handler(InputError)
    def too_early(_: Request, error: InputError) -> Response:
        return PlainTextResponse(str(error), 409)

    @app.get("/replay.html")
    def replay() -> Response:
        headers = {"Content-Security-Policy": "frame-ancestors 'none'"}  # The page has the rest.
        return HTMLResponse(table.replay_page(), headers=headers)

    @app.get("/game.jsonl")
    def download() -> Response:
        headers = {"Content-Disposition": 'attachment; filename="game.jsonl"'}
        return Response(table.record(), media_type="application/jsonl", headers=headers)

    @app.get("/{name:path}")
    def page(name: str) -> Response:
        if (file := files.get(name or "index.html")) is None:
            raise HTTPException(404)
        return Response(file[0], media_type=file[1])

    return uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))


def _refusal(request: Request) -> Response | None:
    """Refuse other sites' requests (the Host check stops DNS rebinding), and large bodies."""
    host = request.headers.get("host", "").lower()
    origin = request.headers.get("origin", f"http://{host}")
    if host.partition(":")[0] not in (LOOPBACK, "localhost") or origin != f"http://{host}":
        return JSONResponse({"detail": "Open the table at the address in the terminal."}, 403)
    length = request.headers.get("content-length", "")
    if request.method == "POST" and not (length.isdecimal() and int(length) <= MAX_REQUEST_BYTES):
        return JSONResponse({"detail": f"A request is at most {MAX_REQUEST_BYTES} bytes."}, 413)
    return None
