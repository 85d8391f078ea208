from dataclasses import dataclass

import numpy as np
import pytest

from schuss import features
from schuss.tables import Schema, read_typed


@dataclass
class Fitted:
    """An encoder with the schema that reads its input, as a model has them."""

    encoder: features.Encoder
    schema: Schema
    encoded: object

    def __call__(self, data, history=None):
        present = [c for c in self.encoder.inputs if c not in self.encoder.optional_inputs]
        present += [c for c in self.encoder.optional_inputs if c in data]
        if history is not None:
            history = self.schema.select(self.encoder.history_inputs).read(history)
        return self.encoder.transform(self.schema.select(present).read(data), history)

    def column(self, name, encoded=None):
        """A number in the user's units, or a category's levels by name."""
        layout, encoded = self.encoder.layout, self.encoded if encoded is None else encoded
        if name in layout.numbers:
            place = layout.numbers.index(name)
            return encoded.dense[:, place] * layout.scales[place] + layout.centres[place]
        place = [category.name for category in layout.categories].index(name)
        return [layout.categories[place].levels[code] for code in encoded.codes[:, place]]

    @property
    def told(self):
        return {decision.column: decision.text for decision in self.encoder.decisions}


@pytest.fixture(scope="session")
def fit():
    def fit(data, *specs, rows=None, learner="linear", withheld=(), **options):
        table = read_typed(data)
        columns = [column for column in table.schema if column not in withheld]
        encoder, encoded = features.fit_transform(
            table.frame,
            table.schema,
            rows,
            specs=specs,
            learner=learner,
            columns=columns,
            **options,
        )
        return Fitted(encoder, table.schema, encoded)

    return fit


@pytest.fixture(scope="session")
def assert_same():
    def assert_same(a, b):
        np.testing.assert_array_equal(a.dense, b.dense, strict=True)
        np.testing.assert_array_equal(a.codes, b.codes, strict=True)
        assert a.levels == b.levels and (a.sparse is None) == (b.sparse is None)
        for part in ("starts", "columns", "values", "width") if a.sparse else ():
            np.testing.assert_array_equal(getattr(a.sparse, part), getattr(b.sparse, part))

    return assert_same


@pytest.fixture(scope="session")
def shop():
    """Makes a table with every kind of column, gaps included."""

    def shop(seed, rows=120):
        rng = np.random.default_rng(seed)

        def with_gaps(values):
            return [None if rng.random() < 0.15 else value for value in values.tolist()]

        minutes = rng.integers(0, 900 * 24 * 60, rows).astype("m8[m]")
        return {
            "price": with_gaps(rng.lognormal(3, 1, rows)),
            "size": with_gaps(rng.integers(1, 6, rows)),
            "weight": rng.normal(0, 5, rows).tolist(),
            "colour": with_gaps(rng.choice(["red", "green", "blue"], rows)),
            "town": with_gaps(np.char.add("town ", rng.zipf(1.4, rows).astype(str))),
            "gift": with_gaps(rng.random(rows) < 0.3),
            "sold": with_gaps(np.datetime64("2022-01-01T00:00") + minutes),
            "tags": [";".join(rng.choice(list("abcdefgh"), rng.integers(4))) for _ in range(rows)],
        }

    return shop


@pytest.fixture(scope="session")
def every_kind():
    """One of each feature that reads only its own row, for the `shop` table."""
    f = features
    return [
        f.numeric("price", impute="mean", clip=(1, 90), log1p=True, scale="standard"),
        f.numeric("size", impute="most_frequent", scale="minmax"),
        f.buckets("price", count=4),
        f.embedding(f.buckets("weight", edges=[-1, 0.5]), width=2),
        f.one_hot("colour", impute="most_frequent"),
        f.category("size", levels=[1, 2, 3], name="small"),
        f.embedding("town", width=3, max_levels=5),
        f.hashed("town", buckets=7),
        f.crossed("colour", "gift", f.buckets("weight", count=3), buckets=11),
        f.polynomial("price", "weight", degree=2),
        f.difference("price", "weight"),
        f.ratio("price", f.difference("size", f.threshold("weight", above=0))),
        f.product("price", "size", "gift", name="spend"),
        f.threshold("weight", above=-2, below=2),
        f.equals("colour", ["red", "blue"]),
        f.date_part("sold", ["year", "day_of_year", "minute"]),
        f.one_hot(f.date_part("sold", "weekday")),
        f.bag("tags", separator=";"),
        f.bag("town", name="town_words"),
    ]
