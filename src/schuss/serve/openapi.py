"""The OpenAPI description of a model's server. The form is built from it too."""

from typing import Any

from schuss.features.dates import DAY, show_date
from schuss.model.drift.bins import Categories, Clock, Numbers
from schuss.model.fitted import Model
from schuss.serve.settings import Settings
from schuss.tables.spellings import DECIMAL

Schema = dict[str, Any]

_MOST_EXAMPLES = 200  # of a column's levels
_TYPES = {"number": "number", "boolean": "boolean"}  # all else is a string
_LABEL_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_NUMBER, _TEXT, _FLAG = {"type": "number"}, {"type": "string"}, {"type": "boolean"}


def example_row(model: Model) -> dict[str, Any]:
    """A typical value for each column that a row must have."""
    return {name: next(iter(_examples(model, name)), None) for name in _required(model)}


def describe_api(model: Model, version: str, settings: Settings) -> Schema:
    errors = {
        "400": "The body is not JSON",
        "413": f"The body is over {settings.max_body:,} bytes, or has too many rows",
        "422": "A row or an option is not valid",
    }
    predict = _operation("predict", "Predict one row or many", _json(_ref("PredictResponse")))
    predict["requestBody"] = {"required": True, "content": _json(_ref("PredictRequest"))}
    for status, meaning in errors.items():
        predict["responses"][status] = {
            "description": meaning,
            "content": _json(_ref("Error")),
        }
    health = _object({"status": _TEXT, "model_version": _TEXT, "stale": _FLAG})
    drift = _object({"found": _FLAG, "drifted": _list(_TEXT), "verdict": _TEXT, "rows": _NUMBER})
    others = {
        "health": ("Whether the server is ready", _json(health)),
        "drift": ("Whether the latest rows look like the training rows", _json(drift)),
        "metrics": ("Counts and times, for Prometheus", {"text/plain": {"schema": _TEXT}}),
    }
    place = {"index": {"type": ["integer", "null"]}, "column": {"type": ["string", "null"]}}
    schemas = {
        "Row": _row(model, model.features.inputs, _required(model)),
        "PredictRequest": _request(model),
        "PredictResponse": _response(model),
        "Error": _object({"detail": _TEXT, **place}, ["detail"]),
    }
    api: Schema = {
        "openapi": "3.1.0",
        "info": {"title": model.target, "version": version, "summary": model.learner.description},
        "paths": {
            "/predict": {"post": predict},
            **{f"/{name}": {"get": _operation(name, *rest)} for name, rest in others.items()},
        },
        "components": {"schemas": schemas},
    }
    if settings.token is not None:
        api["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        api["security"], api["paths"]["/health"]["get"]["security"] = [{"token": []}], []
    return api


def _request(model: Model) -> Schema:
    properties = {
        "rows": _list(_ref("Row")),
        "reasons": {"type": "integer", "minimum": 0, "description": "How many for each row"},
    }
    if model.intervals is not None:
        share = {"exclusiveMinimum": 0, "exclusiveMaximum": 1, "description": "Such as 0.9"}
        properties["interval"] = _NUMBER | share
    if names := model.features.history_inputs:
        properties["history"] = _list(_row(model, names, names))
    example = {"rows": [example_row(model)]}
    return _object(properties, ["rows"]) | {"additionalProperties": False, "examples": [example]}


def _response(model: Model) -> Schema:
    properties: Schema = {"model_version": _TEXT, "predictions": _list(_NUMBER)}
    if model.classes:
        labels = _list({"type": _LABEL_TYPES[type(model.classes[0])], "enum": model.classes})
        properties |= {"predictions": labels, "classes": labels}
        properties["probabilities"] = _list(_list(_NUMBER))
    required = list(properties)
    if model.intervals is not None:
        properties["intervals"] = _list(_list(_NUMBER) | {"minItems": 2, "maxItems": 2})
    reason = _object({"column": _TEXT, "value": _TEXT, "effect": _NUMBER})
    return _object(properties | {"reasons": _list(_list(reason))}, required)


def _row(model: Model, names: Any, required: Any) -> Schema:
    def cell(name: str) -> Schema:
        kind = model.inputs.schema[name].kind
        about = {"description": "A date, or a date and time, in ISO 8601"} if kind == "date" else {}
        types = [_TYPES.get(kind, "string"), "null"]
        # Levels are examples rather than an enum, because new ones are accepted.
        return {"type": types, **about, "examples": _examples(model, name)}

    # JavaScript reorders keys that are whole numbers, so the form follows `required`.
    return _object({name: cell(name) for name in names}, list(required))


def _required(model: Model) -> list[str]:
    encoder, read = model.features, set(model.features.inputs)
    return [name for name in model.inputs.schema if name in read - set(encoder.optional_inputs)]


def _examples(model: Model, name: str) -> list[Any]:
    """Values that a column may have, the most typical first."""
    column = model.inputs.schema[name]
    histogram = model.profile and model.profile.columns.get(name)
    bins = histogram and histogram.bins
    if column.kind == "boolean":
        return [True, False]
    if column.kind in ("text", "empty"):
        return list(column.levels[:_MOST_EXAMPLES])
    if name in model.features.history_inputs:
        for history in (step.args[0] for step in model.features.steps if step.op == "history"):
            if history.time == name and len(history.spans):
                first = float(history.spans.min())  # the one time that needs no earlier rows
                return [show_date(first) if history.dated else first]
    if isinstance(bins, Clock):
        return [show_date((bins.last // DAY + 1) * DAY) if bins.dated else _short(bins.last)]
    if isinstance(bins, Numbers) and bins.quantiles:
        return [_short(bins.quantiles[len(bins.quantiles) // 2])]
    if isinstance(bins, Categories):
        codes = filter(DECIMAL.fullmatch, bins.levels[:_MOST_EXAMPLES])
        return [_short(float(code)) for code in codes]
    return []


def _short(value: float) -> float:
    return int(value) if value % 1 == 0 and abs(value) < 2**53 else float(f"{value:.8g}")


def _operation(name: str, summary: str, content: Schema) -> Schema:
    success = {"description": "Success", "content": content}
    return {"operationId": name, "summary": summary, "responses": {"200": success}}


def _object(properties: Schema, required: list[str] | None = None) -> Schema:
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
