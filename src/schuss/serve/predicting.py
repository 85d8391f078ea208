"""From the body of a request to /predict, to the body of its response."""

import codecs
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self
from urllib.parse import parse_qsl

import numpy as np
from pydantic_core import from_json

from schuss.errors import RowError, SchussError, did_you_mean
from schuss.model.drift.profile import Tally
from schuss.model.drift.window import TypedRows
from schuss.model.fitted import Model
from schuss.serve.asgi import HTTPError, as_json
from schuss.serve.watcher import LoadedModel
from schuss.tables.cells import shown

_MOST_ROWS, _MOST_VALUES = 100_000, 5_000_000  # the second counts probabilities and reasons
_MOST_PAIRS = 1_000_000  # of a row and a row of history, since each row reads all of it
_OPTIONS = ("interval", "reasons")
_KEYS = ("rows", "history", *_OPTIONS)
_SHAPE = 'Send {"rows": [{"column": value, ...}, ...]}'
_LONGEST_MESSAGE = 1_500
_STEPS_IN_A_SLICE = 50_000  # over all its rows; each step's value is an object in memory


@dataclass(slots=True)
class PredictRequest:
    """What a client asks for."""

    rows: list[Any]
    interval: float | None = None
    reasons: int | None = None
    history: list[Any] | None = None

    @classmethod
    def parse(cls, body: bytearray, query: bytes) -> Self:
        try:
            given = from_json(body.removeprefix(codecs.BOM_UTF8), cache_strings="keys")
        except ValueError as error:
            raise HTTPError(400, f"The body is not JSON in UTF-8: {error}. {_SHAPE}.") from None
        if type(given) is not dict or not isinstance(given.get("rows"), list | dict):
            given = {"rows": given}  # a bare row, or a bare list of them
        for key in given.keys() - _KEYS:
            raise _invalid(f"There is no option {shown(key)}.{did_you_mean(key[:60], _KEYS)}")
        if type(given["rows"]) is dict:
            given["rows"] = [given["rows"]]
        if query:
            pairs = parse_qsl(query.decode("latin-1"))
            given = {key: text for key, text in pairs if key in _OPTIONS} | given
        request = cls(**given)
        request._check()
        return request

    def _check(self) -> None:
        if type(self.rows) is not list:
            raise _invalid(f"The body holds no rows. {_SHAPE}.")
        if self.history is not None and type(self.history) is not list:
            raise _invalid("history must be a list of earlier rows.")
        if max(len(self.rows), len(self.history or ())) > _MOST_ROWS:
            raise HTTPError(413, f"A request may hold {_MOST_ROWS:,} rows. Send them in parts.")
        if self.interval is not None:
            self.interval = _number(self.interval)
            if not 0 < self.interval < 1:
                raise _invalid("interval must lie between 0 and 1, such as 0.9.")
        if self.reasons is not None:
            count = _number(self.reasons)
            if not (count >= 0 and count.is_integer()):
                raise _invalid("reasons must be a whole number, such as 3.")
            self.reasons = int(count) or None

    def is_quick(self, loaded: LoadedModel) -> bool:
        is_plain = self.reasons is None and self.history is None
        return is_plain and 0 < len(self.rows) <= loaded.quick_rows


def predict_batch(requests: list[PredictRequest], loaded: LoadedModel) -> list[bytes]:
    """For the event loop. The requests have the same options, and are predicted together."""
    rows = [row for request in requests for row in request.rows]
    observe = loaded.window.add if loaded.window else None
    heading, answers = _heading(loaded), _predict(requests[0], loaded.model, 0, rows, observe)
    bodies, end = [], 0
    for request in requests:
        own = slice(end, end := end + len(request.rows))
        bodies.append(as_json(heading | {key: values[own] for key, values in answers.items()}))
    return bodies


def predict_in_slices(request: PredictRequest, loaded: LoadedModel) -> bytes:
    """For a worker thread. Only the answers of earlier slices stay in memory."""
    model, window, rows = loaded.model, loaded.window, request.rows
    _check_size(request, model)
    tally: Tally | None = None

    def observe(typed: TypedRows, output: np.ndarray) -> None:
        nonlocal tally
        if window:
            counted = window.count(typed, output)
            tally = counted if tally is None else tally + counted

    parts: dict[str, list[bytes]] = {key: [] for key in _answer_keys(request, model)}
    height = max(_STEPS_IN_A_SLICE // (len(model.features.steps) + 1), 16)
    for start in range(0, len(rows), height):
        answers = _predict(request, model, start, rows[start : start + height], observe)
        for key, values in answers.items():
            parts[key].append(as_json(values)[1:-1])
    if window and tally:  # only now, since the rows of a refused request do not count
        window.merge(tally)
    lists = (b',"%b":[%b]' % (key.encode(), b",".join(each)) for key, each in parts.items())
    return b"".join([as_json(_heading(loaded))[:-1], *lists, b"}"])


def _check_size(request: PredictRequest, model: Model) -> None:
    rows, reasons = len(request.rows), min(request.reasons or 0, len(model.features.inputs))
    if rows * (len(model.classes or ()) + 3 * reasons) > _MOST_VALUES:
        raise HTTPError(413, f"An answer may hold {_MOST_VALUES:,} values. Send fewer rows.")
    if model.features.history_inputs and rows * len(request.history or ()) > _MOST_PAIRS:
        raise HTTPError(413, f"Rows times history rows may be {_MOST_PAIRS:,}. Send fewer.")


def _answer_keys(request: PredictRequest, model: Model) -> list[str]:
    """The lists of a response, which has them all even for no rows."""
    given = model.classes, request.interval, request.reasons
    return ["predictions", *compress(("probabilities", "intervals", "reasons"), given)]


def _heading(loaded: LoadedModel) -> dict[str, Any]:
    version, classes = {"model_version": loaded.version}, loaded.model.inputs.target.classes
    return version | {"classes": classes} if classes else version


def _predict(
    request: PredictRequest, model: Model, start: int, rows: list[Any], observe: Callable | None
) -> dict[str, list[Any]]:
    """Lists with an entry for each of `rows`, which begin at `start` among the request's."""
    try:
        columns = model.predict_rows(
            rows,
            interval=request.interval,
            reasons=request.reasons,
            history=request.history,
            observe=observe,
        )
    except RowError as error:
        index = None if error.index is None else start + error.index
        message = str(error).replace(f"rows[{error.index}]", f"rows[{index}]", 1)
        raise _invalid(message, index, error.column) from None
    except SchussError as error:
        raise _invalid(str(error)) from None

    def side_by_side(*names: str) -> list[Any]:
        return list(zip(*[columns[name].tolist() for name in names], strict=True))

    answers = {"predictions": columns["prediction"].tolist()}
    if classes := model.inputs.target.classes:
        answers["probabilities"] = side_by_side(*[f"proba_{label}" for label in classes])
    if request.interval is not None:
        answers["intervals"] = side_by_side("lower", "upper")
    if request.reasons is not None:
        answers["reasons"] = [[] for _ in rows]
        for name in (key for key in columns if key.removeprefix("reason_").isdecimal()):
            found = side_by_side(name, f"{name}_value", f"{name}_effect")
            for reasons, (column, value, effect) in zip(answers["reasons"], found, strict=True):
                reasons.append({"column": column, "value": value, "effect": effect})
    return answers


def _invalid(message: str, index: int | None = None, column: str | None = None) -> HTTPError:
    if len(message) > _LONGEST_MESSAGE:  # it may quote the row's own keys
        message = message[:_LONGEST_MESSAGE] + "..."
    return HTTPError(422, message, index=index, column=column)


def _number(given: Any) -> float:
    """A number, or one that is spelt as text. Anything else is NaN, which fails every check."""
    try:
        return math.nan if isinstance(given, bool) else float(given)
    except (OverflowError, TypeError, ValueError):
        return math.nan
