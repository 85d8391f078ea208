"""Specs as a TOML file, both ways. Each [[feature]] table is a call of the function in `kind`."""

import inspect
import json
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from schuss.errors import SchussError, did_you_mean
from schuss.features import specs
from schuss.features.feature import Feature, Source
from schuss.features.layout import Decision

_MAKERS: dict[str, Callable[..., Feature]] = {
    kind: getattr(specs, kind)
    for kind in (
        *("numeric", "category", "one_hot", "embedding", "hashed", "buckets", "crossed", "bag"),
        *("polynomial", "difference", "ratio", "product", "threshold", "equals", "date_part"),
        *("components", "rolling", "lag", "ignore"),
    )
}
_HEADER = """\
# Features for `schuss train --features`. Columns that are not named here stay automatic.
"""


def as_specs(given: Any) -> tuple[Feature, ...]:
    """Specs from None, a feature, a list of features (or of lists) or a TOML file's path."""
    if given is None:
        return ()
    if isinstance(given, str | os.PathLike):
        return read_toml(given)
    if isinstance(given, Feature):
        return (given,)
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise SchussError(f"features must be a list of features or a TOML file, not {given!r}.")
    items = list(given)
    for item in items:
        if isinstance(item, str):
            raise SchussError(
                f"features holds the text {item!r}. Say what to make of a column, as in "
                f"features.numeric({item!r}); to choose columns, use only=."
            )
    return tuple(feature for item in items for feature in as_specs(item))


def read_toml(path: str | os.PathLike[str]) -> tuple[Feature, ...]:
    """The specs in a file."""
    try:
        if not (text := Path(path).expanduser().read_text("utf-8-sig")).strip():
            raise SchussError("The file is empty. `schuss features` writes one to start from.")
        return from_toml(text)
    except OSError as error:
        raise SchussError(f"Cannot read the features file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SchussError(f"{path} is not in UTF-8, as TOML must be. Save it so.") from error
    except SchussError as error:
        raise SchussError(f"{path}: {error}") from error


def from_toml(text: str) -> tuple[Feature, ...]:
    """The specs in TOML text."""
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SchussError(f"This is not valid TOML: {error}.") from error
    tables = document.pop("feature", [])
    if document or not isinstance(tables, list):
        found = next(iter(document), "[feature]")
        raise SchussError(f"Each feature must begin with the line [[feature]]; found {found!r}.")
    features, named = [], dict[str, Feature]()
    for number, table in enumerate(tables, 1):
        try:
            feature = _from_table(table, named)
        except SchussError as error:
            raise SchussError(f"Feature {number}: {error}") from error
        features.append(feature)
        named |= _named_parts(feature)
    return tuple(features)


def _named_parts(feature: Feature) -> dict[str, Feature]:
    """What later features can refer to by name. A feature named after its column is not."""
    return {p.name: p for p in feature.walk() if p.name and p.name not in p.columns()}


def _from_table(table: Any, named: Mapping[str, Feature]) -> Feature:
    if not isinstance(table, dict):
        raise SchussError(f"{table!r} is not a feature. Put the name of a column in quotes.")
    if "kind" not in table or "of" not in table:
        raise SchussError('A feature needs a kind and its columns: kind = "numeric", of = "age".')
    options = dict(table)
    kind, of = options.pop("kind"), options.pop("of")
    if not isinstance(kind, str) or kind not in _MAKERS:
        raise SchussError(
            f"The kind {kind!r} is not one of {', '.join(_MAKERS)}.{did_you_mean(kind, _MAKERS)}"
        )
    _, *parameters = inspect.signature(_MAKERS[kind]).parameters.values()
    known = [parameter.name for parameter in parameters]
    for key in options:
        if key not in known:
            raise SchussError(
                f"{kind} has no option {key!r}; it has {', '.join(known) or 'none'}."
                + did_you_mean(key, known)
            )
    for parameter in parameters:
        if parameter.default is parameter.empty and parameter.name not in options:
            raise SchussError(f"{kind} needs the option {parameter.name!r}.")
    sources = [
        named.get(source, source) if isinstance(source, str) else _from_table(source, named)
        for source in (of if isinstance(of, list) else [of])
    ]
    return _MAKERS[kind](sources, **options)


def to_toml(features: Any, decisions: Sequence[Decision] = ()) -> str:
    """Specs as TOML text, with a comment on each column that was left out."""
    left_out = {decision.column: decision.text for decision in decisions if not decision.used}
    blocks, named = [_HEADER], dict[str, Feature]()
    for feature in as_specs(features):
        lines = ["[[feature]]", *_pairs(feature, named)]
        if feature.kind == "ignore" and (reason := left_out.get(str(feature.sources[0]))):
            lines.insert(0, f"# {reason}")
        blocks.append("\n".join(lines) + "\n")
        named |= _named_parts(feature)
    return "\n".join(blocks)


def _pairs(feature: Feature, named: Mapping[str, Feature]) -> list[str]:
    of: Source | tuple[Source, ...] = feature.sources
    of = of[0] if len(feature.sources) == 1 else of  # type: ignore[index]
    table = {"name": feature.name, "kind": feature.kind, "of": of, **feature.options}
    if len(table.get("part", ())) == 1:
        table["part"] = table["part"][0]
    return [f"{key} = {_value(value, named)}" for key, value in table.items() if value is not None]


def _value(value: Any, named: Mapping[str, Feature]) -> str:
    if isinstance(value, Feature):
        if named.get(value.name or "") != value:
            return f"{{ {', '.join(_pairs(value, named))} }}"
        value = value.name
    if isinstance(value, tuple):
        return f"[{', '.join(_value(item, named) for item in value)}]"
    if isinstance(value, str):  # escape whatever a terminal would act on, too
        quoted = json.dumps(value, ensure_ascii=False)
        if quoted.isprintable():
            return quoted
        return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
    return repr(value).lower()
