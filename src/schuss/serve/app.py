"""The web application: a guard and /predict in plain ASGI, in front of FastAPI's other routes.

A framework's routing, validation and serialising would cost several times what a prediction does.
"""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

from starlette.types import Receive, Scope, Send

from schuss.serve.access import check_access
from schuss.serve.asgi import HTTPError, Upload, send_json
from schuss.serve.batching import Batcher
from schuss.serve.metrics import Metrics
from schuss.serve.predicting import PredictRequest, predict_in_slices
from schuss.serve.routes import routes
from schuss.serve.settings import Settings
from schuss.serve.watcher import LoadedModel, ModelWatcher

log = logging.getLogger("schuss")

_SMALL_BODY = 65_536  # bytes, that are read and parsed without waiting for a turn
_LARGE_AT_ONCE = 2  # more would share one core, and only take more memory
_SECONDS_TO_UPLOAD = 60


class App:
    def __init__(self, watcher: ModelWatcher, settings: Settings) -> None:
        self._watcher, self._token, self._max_body = watcher, settings.token, settings.max_body
        self._metrics, self._batcher = Metrics(watcher), Batcher(watcher)
        self._routes = routes(watcher, settings, self._metrics.registry)
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._workers = ThreadPoolExecutor(2 * _LARGE_AT_ONCE, "schuss-predict")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, path, headers = perf_counter(), scope["path"], dict(scope["headers"])
        try:
            check_access(self._token, path, headers)
            if path != "/predict":
                return await self._routes(scope, receive, send)
            rows, body = await self._predict(scope, headers, receive)
        except Exception as caught:
            error = caught if isinstance(caught, HTTPError) else _internal_error(caught)
            if path == "/predict":
                self._metrics.refused(error.status)
            return await send_json(send, error.status, error.body, error.headers)
        self._metrics.answered(rows, perf_counter() - started)
        await send_json(send, 200, body)

    async def _predict(
        self, scope: Scope, headers: dict[bytes, bytes], receive: Receive
    ) -> tuple[int, bytes]:
        """The number of rows, and the body of the response."""
        if scope["method"] != "POST":
            raise HTTPError(405, "Send rows to /predict with POST.", [(b"allow", b"POST")])
        upload = Upload(receive, int(headers.get(b"content-length", 0)), self._max_body)
        query = scope["query_string"]
        if await upload.read(_SMALL_BODY):
            loaded, request = self._watcher.current, PredictRequest.parse(upload.body, query)
            if request.is_quick(loaded):
                return len(request.rows), await self._batcher.submit(request)
            return len(request.rows), await self._in_thread(predict_in_slices, request, loaded)
        async with self._large:  # until its turn, the rest of a large body stays with the client
            try:
                await asyncio.wait_for(upload.read(), _SECONDS_TO_UPLOAD)
            except TimeoutError:
                message = f"The body took over {_SECONDS_TO_UPLOAD} s to come."
                raise HTTPError(408, message) from None
            return await self._in_thread(_predict_large, upload.body, query, self._watcher.current)

    def _in_thread(self, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)


def _predict_large(body: bytearray, query: bytes, loaded: LoadedModel) -> tuple[int, bytes]:
    request = PredictRequest.parse(body, query)
    return len(request.rows), predict_in_slices(request, loaded)


def _internal_error(error: Exception) -> HTTPError:
    """Log where it happened, but not its message, which may quote the request."""
    frames = traceback.extract_tb(error.__traceback__)
    places = ", ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    log.error("A request failed with %s at %s", type(error).__name__, places)
    return HTTPError(500, "The server failed to answer. Its log says where.")
