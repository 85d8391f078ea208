"""A feature as plain data: what to make, and from which columns or other features."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

# How many sources a kind combines. The other kinds treat each of their sources alone.
COMBINES = {
    "crossed": (2, math.inf),
    "product": (2, math.inf),
    "polynomial": (1, math.inf),
    "components": (2, math.inf),
    "difference": (2, 2),
    "ratio": (2, 2),
}


@dataclass(frozen=True)
class Feature:
    """A recipe for one or more model inputs. Make one with the functions of `schuss.features`."""

    kind: str
    sources: tuple["Source", ...]
    options: Mapping[str, Any]
    name: str | None = None

    def __repr__(self) -> str:
        options = {**self.options, "name": self.name}
        given = [f"{key}={value!r}" for key, value in options.items() if value is not None]
        return f"{self.kind}({', '.join([*map(repr, self.sources), *given])})"

    def walk(self) -> Iterator["Feature"]:
        """This feature, and every feature that it is made from."""
        yield self
        for source in self.sources:
            if isinstance(source, Feature):
                yield from source.walk()

    def singles(self) -> list["Feature"]:
        """A spec of several columns or date parts, as one spec for each."""
        if self.kind in COMBINES:
            return [self]
        parts = self.options.get("part")
        each = [{**self.options, "part": (part,)} for part in parts] if parts else [self.options]
        return [replace(self, sources=(s,), options=own) for s in self.sources for own in each]

    def columns(self, timing: bool = True) -> list[str]:
        """The columns that it reads; `timing` includes those that only order and group rows."""
        found = [s for part in self.walk() for s in part.sources if isinstance(s, str)]
        for part in self.walk():
            if timing and part.looks_back:
                found += [part.options["time"], *part.options["by"]]
        return list(dict.fromkeys(found))

    @property
    def looks_back(self) -> bool:
        """Whether this feature reads earlier rows."""
        return self.kind in ("rolling", "lag")

    def preview(self, data: Any, rows: int = 5) -> Any:
        """Fit on `data`, and show its first rows with this feature beside the columns it uses."""
        from schuss.features.preview import preview_feature

        return preview_feature(self, data, rows)


Source: TypeAlias = str | Feature
Sources: TypeAlias = Source | Sequence[Source]


def own_row_columns(source: Source) -> Iterator[str]:
    """The columns that are read in the row itself, and not in earlier ones."""
    if isinstance(source, str):
        yield source
    elif not source.looks_back and source.kind != "ignore":
        for part in source.sources:
            yield from own_row_columns(part)
