import numpy as np
import polars as pl
import pytest

import schuss
from schuss import features as f
from schuss import nn

SHOP_EFFECTS = {"north": -2.0, "south": 0.0, "east": 0.5, "west": 1.5}


@pytest.fixture(scope="session")
def known():
    """A table, and the true effect of each of its columns on `y`."""
    rng = np.random.default_rng(0)
    line, bowl, left, right, noise = rng.uniform(-2, 2, (5, 4000))
    shop = rng.choice(list(SHOP_EFFECTS), 4000)
    effects = {
        "line": 3 * line,
        "bowl": 1.5 * bowl**2,
        "shop": np.array([SHOP_EFFECTS[each] for each in shop]),
        "left": left * right / 4,  # independent and centred, so each has half of the product
        "right": left * right / 4,
        "noise": 0 * noise,
    }
    y = sum(effects.values()) + rng.normal(0, 0.1, 4000)
    table = {"line": line, "bowl": bowl, "shop": shop, "left": left, "right": right, "noise": noise}
    return pl.DataFrame(table | {"y": y}), effects


@pytest.fixture(scope="session")
def known_model(known):
    return schuss.train(known[0], "y", effort="fast", threads=1)


@pytest.fixture(scope="session")
def orders():
    """A column of each type, with gaps, and a target for each task."""
    rng = np.random.default_rng(1)
    price, size = rng.uniform(1, 9, (2, 400))
    shop, tier = rng.choice(list(SHOP_EFFECTS), 400), rng.choice(["gold", "plain"], 400)
    notes = rng.choice(["late and broken", "late", "fine", "fine thanks"], 400)
    value = price / size + (shop == "west") * (tier == "gold") + np.char.startswith(notes, "late")
    value += rng.normal(0, 0.3, 400)
    return pl.DataFrame(
        {
            "day": np.datetime64("2023-01-01") + np.arange(400),
            "price": pl.Series(price).scatter(np.arange(5, 400, 20), None),
            "size": size,
            "shop": shop,
            "tier": tier,
            "notes": notes,
            "tags": rng.choice(["a;b", "b", "c;a"], 400),
            "amount": np.maximum(value - 1, 0),
            "is_large": np.where(value > 2, "large", "usual"),
            "band": np.array(["low", "middle", "high"])[np.digitize(value, [1.2, 2.2])],
        }
    )


def network(*layers, loss):
    design = nn.Sequential(list(layers))
    design.compile(nn.optimizers.Adam(0.01), loss)
    return {"model": design, "epochs": 8}


def choices_for(kind, target):
    outputs, last, loss = {
        "amount": (1, None, "mse"),
        "is_large": (1, "sigmoid", "binary_crossentropy"),
        "band": (3, "softmax", "sparse_categorical_crossentropy"),
    }[target]
    hidden, end = [nn.Dense(70, "relu"), nn.Dense(9, "tanh", False)], nn.Dense(outputs, last)
    return {
        "net": lambda: {"effort": "fast"},
        "linear": lambda: {"model": "ridge"},
        "knn": lambda: {"model": "knn"},
        "sequential": lambda: network(nn.BatchNormalization(), *hidden, end, loss=loss),
        "uncut": lambda: network(nn.LayerNormalization(), *hidden, end, loss=loss),
    }[kind]()


@pytest.fixture(scope="session")
def trained(orders):
    """Trains each kind of model once, with features of every kind that it takes."""
    models = {}

    def train(kind, target):
        if (kind, target) not in models:
            features = [
                f.ratio("price", "size"),
                f.one_hot(f.threshold(f.difference("price", "size"), above=0)),
                f.crossed("shop", "tier", buckets=16),
                f.crossed("shop", f.buckets("size", count=3), buckets=16),
            ]
            if kind != "knn":
                features += [f.bag("notes"), f.bag("tags", separator=";")]
            models[kind, target] = schuss.train(
                orders,
                target,
                drop=[name for name in ("amount", "is_large", "band") if name != target],
                features=features,
                threads=1,
                **choices_for(kind, target),
            )
        return models[kind, target]

    return train


@pytest.fixture(
    scope="session",
    params=[
        ("net", "amount"),
        ("net", "is_large"),
        ("net", "band"),
        ("linear", "amount"),
        ("linear", "is_large"),
        ("linear", "band"),
        ("sequential", "is_large"),
        ("sequential", "band"),
        ("uncut", "amount"),
        ("knn", "band"),
    ],
    ids="-".join,
)
def model(request, trained):
    return trained(*request.param)
