"""The web table's routes. They serve its own page only, and may change with it."""

import logging
import secrets
import threading
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any, Literal

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from chinese_ten_env import Card, InputError

from .page_state import page_hint, page_state
from .session import Session

MAX_REQUEST_BYTES = 1024

_LOCAL_HOSTS = ("127.0.0.1", "localhost")
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_log = logging.getLogger(__name__)


class Command(BaseModel):
    version: str
    """The version of the state that the person was looking at."""
    do: Literal["play", "hint", "next-deal", "new-game"]
    card: str = ""


class SharedTable:
    """One session for every tab. A command counts only if it was made on the current state."""

    def __init__(self, session: Session) -> None:
        self._session = session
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
            if command.do != "hint":
                self._version = secrets.token_hex(8)
            if command.do == "new-game":
                self._game = self._version
            try:
                advice = action()
            except Exception as error:
                # An agent's error may name its cards, so only the terminal gets it.
                _log.error("Error: %s", error, exc_info=not isinstance(error, InputError))
                return 500, self._state(problem="That failed. The terminal says why.")
            return 200, self._state(hint=advice and page_hint(self._session.view, advice))

    def _checked(self, command: Command) -> Callable[[], Any]:
        session = self._session
        if command.do == "new-game":
            return session.new_game
        if command.do == "next-deal":
            if session.over or not session.deal_over:
                raise InputError("No deal is waiting to start.")
            return session.next_deal
        if not session.view.legal:
            raise InputError("It is not your turn.")
        if command.do == "hint":
            return session.hint
        card = session.legal_card(Card(command.card))
        return lambda: session.play(card)

    def _state(self, **news: Any) -> dict[str, Any]:
        return {"game": self._game, "version": self._version, **page_state(self._session), **news}


def make_app(session: Session) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(openapi_url=None)
    table = SharedTable(session)
    files = {
        file.name: (file.read_bytes(), _MEDIA_TYPES[kind])
        for file in resources.files(__package__).iterdir()
        if (kind := file.name.rpartition(".")[2]) in _MEDIA_TYPES
    }

    @app.middleware("http")
    async def guard(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request) or await handle(request)
        response.headers.update(_HEADERS)
        return response

    @app.get("/api/state")
    def state() -> Response:
        return JSONResponse(table.state())

    @app.post("/api/command")
    def obey(command: Command) -> Response:
        status, state = table.obey(command)
        return JSONResponse(state, status)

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
