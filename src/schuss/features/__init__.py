"""Feature columns: say what to make of a column, and leave the rest automatic.

from schuss import features as f

schuss.train(table, "sold", features=[f.numeric("price", log1p=True), f.embedding("shop")])

A source is a column's name or another feature. A function that treats one source also takes
several, or a list, and treats each alike. `name` replaces a feature's automatic name.
"""

from schuss.features.encoder import Encoder
from schuss.features.feature import Feature
from schuss.features.fitting import fit_features as fit_features
from schuss.features.fitting import fit_transform as fit_transform
from schuss.features.layout import Category as Category
from schuss.features.layout import Decision
from schuss.features.layout import Layout as Layout
from schuss.features.specs import (
    bag,
    buckets,
    category,
    components,
    crossed,
    date_part,
    difference,
    embedding,
    equals,
    hashed,
    ignore,
    lag,
    numeric,
    one_hot,
    polynomial,
    product,
    ratio,
    rolling,
    threshold,
)
from schuss.features.toml_file import as_specs as as_specs
from schuss.features.toml_file import from_toml, read_toml, to_toml

__all__ = [
    "Decision",
    "Encoder",
    "Feature",
    "bag",
    "buckets",
    "category",
    "components",
    "crossed",
    "date_part",
    "difference",
    "embedding",
    "equals",
    "from_toml",
    "hashed",
    "ignore",
    "lag",
    "numeric",
    "one_hot",
    "polynomial",
    "product",
    "ratio",
    "read_toml",
    "rolling",
    "threshold",
    "to_toml",
]
