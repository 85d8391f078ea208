"""The web application: a guard and /predict in plain ASGI, and FastAPI for the other routes.

A framework's routing, validation and serialising would cost several times what a prediction does.
"""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from time import perf_counter
from typing import Any

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import Receive, Scope, Send

from schuss.model.drift.tables import NO_PROFILE
from schuss.serve.access import check_access
from schuss.serve.metrics import Metrics
from schuss.serve.model_file import ModelFile, Served
from schuss.serve.openapi import describe_api
from schuss.serve.predicting import Question, answer_in_slices
from schuss.serve.replies import Headers, Refusal, as_json
from schuss.serve.settings import Settings
from schuss.serve.together import Together
from schuss.serve.upload import Upload

log = logging.getLogger("schuss")

_SMALL_BODY = 65_536  # bytes, that are read and parsed without waiting for a turn
_LARGE_AT_ONCE = 2  # more would share one core, and only take more memory
_SECONDS_TO_UPLOAD = 60
_JSON = "application/json"
_PAGE_FILES = {
    "/": ("form.html", "text/html"),
    "/form.js": ("form.js", "text/javascript"),
    "/form.css": ("form.css", "text/css"),
}
_FOR_BROWSERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class App:
    def __init__(self, source: ModelFile, settings: Settings) -> None:
        self._source, self._token, self._max_body = source, settings.token, settings.max_body
        self._metrics, self._together = Metrics(source), Together(source)
        self._others = _other_routes(source, settings, self._metrics)
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._workers = ThreadPoolExecutor(2 * _LARGE_AT_ONCE, "schuss-predict")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, path, headers = perf_counter(), scope["path"], dict(scope["headers"])
        try:
            check_access(self._token, path, headers)
            if path != "/predict":
                return await self._others(scope, receive, send)
            rows, answer = await self._predict(scope, headers, receive)
        except Exception as error:
            refusal = error if isinstance(error, Refusal) else _unexpected(error)
            if path == "/predict":
                self._metrics.refused(refusal.status)
            return await _reply(send, refusal.status, refusal.body, refusal.headers)
        self._metrics.answered(rows, perf_counter() - started)
        await _reply(send, 200, answer)

    async def _predict(
        self, scope: Scope, headers: dict[bytes, bytes], receive: Receive
    ) -> tuple[int, bytes]:
        if scope["method"] != "POST":
            raise Refusal(405, "Send rows to /predict with POST.", [(b"allow", b"POST")])
        upload = Upload(receive, int(headers.get(b"content-length", 0)), self._max_body)
        query = scope["query_string"]
        if await upload.read(_SMALL_BODY):
            served, question = self._source.served, Question.parse(upload.body, query)
            if question.is_quick(served):
                return len(question.rows), await self._together.answer(question)
            return len(question.rows), await self._in_thread(answer_in_slices, question, served)
        async with self._large:  # until its turn, the rest of a large body stays with the client
            try:
                await asyncio.wait_for(upload.read(), _SECONDS_TO_UPLOAD)
            except TimeoutError:
                raise Refusal(408, f"The body took over {_SECONDS_TO_UPLOAD} s to come.") from None
            return await self._in_thread(_answer_large, upload.body, query, self._source.served)

    def _in_thread(self, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)


def _answer_large(body: bytearray, query: bytes, served: Served) -> tuple[int, bytes]:
    question = Question.parse(body, query)
    return len(question.rows), answer_in_slices(question, served)


async def _reply(send: Send, status: int, body: bytes, headers: Headers = ()) -> None:
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(body)),
        *headers,
    ]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _unexpected(error: Exception) -> Refusal:
    """Log where it happened, but not its message, which may quote the request."""
    frames = traceback.extract_tb(error.__traceback__)
    places = ", ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    log.error("A request failed with %s at %s", type(error).__name__, places)
    return Refusal(500, "The server failed to answer. Its log says where.")


def _other_routes(source: ModelFile, settings: Settings, metrics: Metrics) -> FastAPI:
    api = FastAPI(openapi_url=None, redirect_slashes=False)  # ours follows the model

    def reply(body: bytes, kind: str = _JSON, status: int = 200) -> Response:
        return Response(body, status, _FOR_BROWSERS, kind)

    @api.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        version = source.served.version
        return reply(as_json({"status": "ok", "model": version, "stale": source.is_stale}))

    # These are not async, so FastAPI runs them on a thread: a wide table takes a while.
    @api.get("/drift")
    def drift() -> Response:
        served = source.served
        if served.window is None:
            return reply(as_json({"detail": NO_PROFILE}), status=404)
        return reply(as_json({"model": served.version, **served.window.drift().to_dict()}))

    @api.get("/metrics")
    def prometheus() -> Response:
        return reply(generate_latest(metrics.registry), CONTENT_TYPE_LATEST)

    @api.get("/openapi.json")
    def openapi() -> Response:
        served = source.served
        return reply(as_json(describe_api(served.model, served.version, settings)))

    def add_file(path: str, name: str, kind: str) -> None:
        content = files("schuss.serve").joinpath(name).read_bytes()
        api.get(path)(lambda: reply(content, kind))

    for path, (name, kind) in _PAGE_FILES.items():
        add_file(path, name, kind)
    return api
