"""The web table's routes. They serve its own page only, and may change with it."""

import logging
import secrets
import threading
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any, Literal

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel

from chinese_ten_env import Card, InputError
from chinese_ten_env.core.errors import one_of, whole_number
from chinese_ten_env.core.setups import MAX_MATCH
from chinese_ten_env.records.record import encode

from ...players.factory import default_agent
from .. import table as shared_table
from ..replay.frames import Slideshow, replay_of
from ..replay.page import page_of
from ..replay.review import Judge
from .menu import Menu
from .page_state import page_hint, page_review, page_state
from .session import Session

MAX_REQUEST_BYTES = 4096

_LOCAL_HOSTS = ("127.0.0.1", "localhost")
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
        self._session, self._menu = session, Menu(session.first_setup)
        self._reviewed: tuple[str, Slideshow] | None = None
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
                return 409, self._state(problem="The game had moved on. This is how it stands.")
            try:
                action = self._checked(command)
            except InputError as error:
                return 400, self._state(problem=str(error))
            if command.do not in ("hint", "review"):
                self._version = secrets.token_hex(8)
            if command.do == "new-game":
                self._game = self._version
            try:
                news = action() or {}
            except Exception as error:
                # An agent's error may name its cards, so only the terminal gets it.
                _log.error("Error: %s", error, exc_info=not isinstance(error, InputError))
                return 500, self._state(problem="That failed. The terminal says why.")
            return 200, self._state(**news)

    def replay_page(self) -> str:
        with self._lock:
            return page_of(self._replay())

    def record(self) -> bytes:
        with self._lock:
            return encode(self._session.finished_deals()[0])

    def _replay(self) -> Slideshow:
        """The deal that has just ended, as the person saw it, with their moves judged."""
        if self._reviewed is None or self._reviewed[0] != self._version:
            session = self._session
            record, seat = session.finished_deals()
            judge = Judge(default_agent(session.rules), session.playouts)
            self._reviewed = (
                self._version,
                replay_of(record, deal=len(record.deals), seat=seat, judge=judge),
            )
        return self._reviewed[1]

    def _checked(self, command: Command) -> Callable[[], Any]:
        session = self._session
        if command.do == "new-game":
            setup = self._menu.setup(**command.setup.model_dump()) if command.setup else None
            if setup:
                whole_number("The number of deals", setup.deals, 1, MAX_MATCH)
                one_of("way to win", setup.win_by, ("points", "deals"))
            return lambda: session.new_game(setup)
        if command.do == "review":
            session.finished_deals()
            return lambda: {"review": page_review(self._replay())}
        if command.do == "next-deal":
            if session.over or not session.deal_over:
                raise InputError("No deal is waiting to start.")
            return session.next_deal
        if not session.view.legal:
            raise InputError("It is not your turn.")
        if command.do == "hint":
            return lambda: {"hint": page_hint(session.view, session.hint())}
        card = session.legal_card(Card(command.card))
        return lambda: session.play(card)

    def _state(self, **news: Any) -> dict[str, Any]:
        menu = {"games": self._menu.games, "chosen": self._menu.chosen(self._session.setup)}
        return {
            "game": self._game,
            "version": self._version,
            "menu": menu,
            **page_state(self._session),
            **news,
        }


def make_app(session: Session) -> FastAPI:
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
        # The page states the rest of its own policy.
        return HTMLResponse(
            table.replay_page(), headers={"Content-Security-Policy": "frame-ancestors 'none'"}
        )

    @app.get("/game.jsonl")
    def download() -> Response:
        headers = {"Content-Disposition": 'attachment; filename="game.jsonl"'}
        return Response(table.record(), media_type="application/jsonl", headers=headers)

    @app.get("/{name:path}")
    def page(name: str) -> Response:
        if (file := files.get(name or "index.html")) is None:
            raise HTTPException(404)
        return Response(file[0], media_type=file[1])

    return app


def _refusal(request: Request) -> Response | None:
    """Keeps out other sites that the person has open, those that rename themselves too."""
    host = request.headers.get("host", "").lower()
    origin = request.headers.get("origin", f"http://{host}")
    if host.partition(":")[0] not in _LOCAL_HOSTS or origin != f"http://{host}":
        return JSONResponse({"detail": "Open the table at the address in the terminal."}, 403)
    length = request.headers.get("content-length", "")
    if request.method == "POST" and not (length.isdecimal() and int(length) <= MAX_REQUEST_BYTES):
        return JSONResponse({"detail": f"A request is at most {MAX_REQUEST_BYTES} bytes."}, 413)
    return None
