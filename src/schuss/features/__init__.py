"""Feature columns: say what to make of a column, and leave the rest automatic.

from schuss import features as f

schuss.train(table, "sold", features=[f.numeric("price", log1p=True), f.embedding("shop")])
"""

from schuss.features.encoder import Encoder
from schuss.features.feature import Feature
from schuss.features.fitting import fit_features, fit_transform
from schuss.features.layout import Category, Decision, Layout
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
from schuss.features.toml_file import as_specs, from_toml, read_toml, to_toml

__all__ = [
    "Category",
    "Decision",
    "Encoder",
    "Feature",
    "Layout",
    "as_specs",
    "bag",
    "buckets",
    "category",
    "components",
    "crossed",
    "date_part",
    "difference",
    "embedding",
    "equals",
    "fit_features",
    "fit_transform",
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
