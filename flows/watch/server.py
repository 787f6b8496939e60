"""The live page's server. It has three routes, and none of them changes anything."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from runlake.core.errors import RunlakeError
from runlake.flows.watch.answers import LatestSnapshot
from runlake.report.page.write import page_html
from runlake.warehouse.snapshot.store import Warehouse

HOST = "127.0.0.1"
USUAL_PORT = 6116
LONGEST_QUESTION = 5_000_000
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


def make_app(warehouse: Warehouse, staleness: Callable[[], str | None]) -> Starlette:
    latest = LatestSnapshot(warehouse)

    def page(_: Request) -> Response:
        return HTMLResponse(page_html(None), headers=_HEADERS)

    def status(_: Request) -> Response:
        snapshot = latest.get()
        found = {"snapshot": snapshot and snapshot.id, "ingested": snapshot and snapshot.ingested}
        return JSONResponse({**found, "stale": staleness()}, headers=_HEADERS)

    def answer(question: bytes) -> Response:
        if (snapshot := latest.get()) is None:
            return _refusal("The first ingest has not ended yet.", 503)
        return Response(snapshot.answer(question), media_type="application/json", headers=_HEADERS)

    async def ask(request: Request) -> Response:
        # Another site's page cannot send this type, so it cannot keep the machine busy.
        if request.headers.get("content-type") != "application/json":
            return _refusal("A question must be application/json.", 415)
        if not 0 < int(request.headers.get("content-length", 0)) <= LONGEST_QUESTION:
            return _refusal(f"A question must state its length, which is at most {LONGEST_QUESTION:,} bytes.", 413)
        return await run_in_threadpool(answer, await request.body())

    def explain(_: Request, error: Exception) -> Response:
        return _refusal(str(error), 400)

    return Starlette(
        routes=[Route("/", page), Route("/status", status), Route("/ask", ask, methods=["POST"])],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers=dict.fromkeys((RunlakeError, OSError, duckdb.Error), explain),
    )


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status, headers=_HEADERS)


@contextmanager
def serving(app: Starlette, port: int | None) -> Iterator[str]:
    """Serve in a thread, and lend the page's address. With no port it takes the usual one, or else any."""
    with _listener(port) as listener:
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
        address = f"http://{HOST}:{listener.getsockname()[1]}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join(timeout=2)


def _listener(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise RunlakeError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from error
