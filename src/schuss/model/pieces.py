"""Applying a model to a table of any size, piece by piece. A table that fits is one piece."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, Unpack

import numpy as np

from schuss.distributed import executor_for
from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features.steps import Values
from schuss.memory import Budget, Memory
from schuss.model.inputs import Inputs
from schuss.model.scores import Comparison, baseline_scores, score
from schuss.model.tallies import tally
from schuss.tables import ReadOptions, fits, map_pieces

if TYPE_CHECKING:
    from schuss.model.fitted import Model

Result = TypeVar("Result")
Columns = dict[str, np.ndarray]


class Scoring(ReadOptions, total=False):
    """What every method that predicts or scores a table takes, beside the options of reading."""

    history: Any  # the earlier rows that rolling and lag features need
    threads: int | None
    memory: Memory  # a file that does not fit in it is read in pieces
    client: Any  # a Dask client, a scheduler's address or "local", whose workers read the pieces


class Reading(NamedTuple):
    """How to read and encode one piece, in the order that `Inputs` takes."""

    history: Any
    options: ReadOptions
    threads: int | None


def require_streamable(inputs: Inputs, source: Any, memory: Memory) -> None:
    histories = [step.args[0] for step in inputs.encoder.steps if step.op == "history"]
    if histories and not fits(source, memory):
        raise looks_back(histories[0].windows[0].name, memory)


def looks_back(feature: str, memory: Memory) -> SchussError:
    return too_large(
        f"The feature {feature!r} looks back over earlier rows",
        memory,
        "compute it beforehand as a column of the table",
    )


def too_large(what: str, memory: Memory, remedy: str) -> SchussError:
    return SchussError(
        f"{what}, so it needs the whole table in memory, and the table does not fit in "
        f"{Budget.of(memory)}. Raise memory (--memory), or {remedy}."
    )


def is_one_piece(inputs: Inputs, data: Any, memory: Memory, client: Any) -> bool:
    if client is not None and not inputs.encoder.history_inputs:
        return False
    if fits(data, memory):
        return True
    require_streamable(inputs, data, memory)
    return False


def each_piece(
    function: Callable[[Any, Reading], Result],
    inputs: Inputs,
    data: Any,
    *,
    history: Any = None,
    threads: int | None = None,
    memory: Memory = None,
    client: Any = None,
    **options: Unpack[ReadOptions],
) -> Iterator[Result]:
    """In the table's order. Pieces go side by side, one to a thread."""
    if is_one_piece(inputs, data, memory, client):
        yield function(data, Reading(history, options, threads))
        return
    how = Reading(None, options, 1)
    with executor_for(client, threads) as executor:
        yield from map_pieces(lambda p: function(p, how), data, memory, options, threads, executor)


def joined(results: Iterable[np.ndarray]) -> np.ndarray:
    first, *rest = results
    return np.concatenate([first, *rest]) if rest else first


def predicted_columns(
    predict: Callable[[Encoded, Values, int | None], Columns],
    inputs: Inputs,
    data: Any,
    keep: str | Sequence[str],
    options: Scoring,
) -> Columns:
    """The columns of the data that are named in `keep`, and then those from `predict`."""
    names = [keep] if isinstance(keep, str) else keep

    def columns_of(piece: Any, how: Reading) -> Columns:
        frame, kept = inputs.read_keeping(names, piece, how.options)
        columns = predict(*inputs.compute(frame, *how), how.threads)
        for name in kept.keys() & columns.keys():
            raise SchussError(f"Cannot keep {name!r}: the predictions have a column of that name.")
        return kept | columns

    results = list(each_piece(columns_of, inputs, data, **options))
    return {name: joined(each[name] for each in results) for name in results[0]}


def compare_pieces(model: "Model", data: Any, options: Scoring, with_baseline: bool) -> Comparison:
    """One piece is scored exactly, and several by adding up their tallies."""
    inputs, average, rule = model.inputs, model.average, model.adjustments
    is_whole = is_one_piece(inputs, data, options.get("memory"), options.get("client"))

    def scored(piece: Any, how: Reading) -> Any:
        encoded, answers = inputs.encode_labelled(piece, *how, is_piece=not is_whole)
        if not len(encoded):
            return None
        output = model.predict_encoded(encoded, how.threads)
        if not is_whole:
            return tally(output, average, answers, rule)
        baseline = baseline_scores(average, answers, rule) if with_baseline else {}
        return Comparison(len(output), score(output, answers, rule), baseline)

    results = each_piece(scored, inputs, data, **options)
    return next(results) if is_whole else compare_tallies(model, results)


def compare_tallies(model: "Model", tallies: Iterable[Any]) -> Comparison:
    total = None
    for each in filter(None, tallies):
        total = each if total is None else total + each
    if total is None:
        counting = " and a weight above 0" * (model.inputs.weight is not None)
        raise SchussError(f"No row has a value for the target {model.target!r}{counting}.")
    return total.compare(model.average, model.adjustments)
