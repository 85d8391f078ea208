"""Every route but /predict."""

from importlib.resources import files

from fastapi import FastAPI, Request, Response
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from schuss.model.drift.tables import NO_PROFILE
from schuss.serve.asgi import as_json
from schuss.serve.openapi import describe_api
from schuss.serve.settings import Settings
from schuss.serve.watcher import ModelWatcher

FORM_FILES = {
    "/": ("form.html", "text/html"),
    "/form.js": ("form.js", "text/javascript"),
    "/form.css": ("form.css", "text/css"),
}
_BROWSER_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def routes(watcher: ModelWatcher, settings: Settings, registry: CollectorRegistry) -> FastAPI:
    api = FastAPI(openapi_url=None, redirect_slashes=False)  # our schema follows the model

    @api.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        version, stale = watcher.current.version, watcher.is_stale
        return _response(as_json({"status": "ok", "model_version": version, "stale": stale}))

    # These are not async, so FastAPI runs them on a thread: a wide table takes a while.
    @api.get("/drift")
    def drift() -> Response:
        loaded = watcher.current
        if loaded.window is None:
            return _response(as_json({"detail": NO_PROFILE}), status=404)
        verdict = loaded.window.drift().to_dict()
        return _response(as_json({"model_version": loaded.version, **verdict}))

    @api.get("/metrics")
    def metrics(request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return _response(encode(registry), media_type)

    @api.get("/openapi.json")
    def openapi() -> Response:
        loaded = watcher.current
        return _response(as_json(describe_api(loaded.model, loaded.version, settings)))

    def form(request: Request) -> Response:
        name, media_type = FORM_FILES[request.scope["path"]]
        return _response(files("schuss.serve").joinpath(name).read_bytes(), media_type)

    for path in FORM_FILES:
        api.add_api_route(path, form)
    return api


def _response(body: bytes, media_type: str = "application/json", status: int = 200) -> Response:
    return Response(body, status, _BROWSER_HEADERS, media_type)
