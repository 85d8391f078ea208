"""Training in pieces against training in memory."""

import numpy as np
import polars as pl
import pytest

import schuss
from schuss import SchussError, nn
from schuss import features as f
from schuss.estimators import HuberRegressor, Lasso, LogisticRegression, Ridge
from schuss.features import merging, ranks
from schuss.workflow import training
from schuss.workflow.large import sample

TINY = "8MB"
COLUMNS = ["a", "b", "shop", "day"]


def both(path, target, **choices):
    choices = {"only": COLUMNS, "threads": 1} | choices
    return [schuss.train(path, target, memory=memory, **choices) for memory in (None, TINY)]


def assert_same_fit(whole, streamed, tolerance=1e-9):
    assert streamed.learner.description == whole.learner.description
    assert streamed.features.decisions == whole.features.decisions
    for name in ("coef", "intercept"):
        ours, theirs = (getattr(model.learner, name) for model in (streamed, whole))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    assert streamed.training.rows == whole.training.rows
    assert streamed.training.unused_rows == whole.training.unused_rows
    np.testing.assert_allclose(streamed.average, whole.average, rtol=1e-12)


@pytest.mark.parametrize(
    "choices",
    [
        {"model": "linear"},
        {"model": "ridge", "weight": "w"},
        {"model": "ridge", "time": "day"},
        {"model": "lasso", "group": "client"},
        {"model": Ridge(30.0, fit_intercept=False), "refit": True},
        {"model": Lasso(0.01), "features": [f.buckets("a", count=7), f.bag("shop")]},
    ],
    ids=str,
)
def test_squared_loss_matches_to_nine_digits(sales_csv, choices):
    whole, streamed = both(sales_csv, "y", **choices)
    assert_same_fit(whole, streamed)
    assert streamed.scores == pytest.approx(whole.scores, rel=1e-9)
    assert streamed.training.test.baseline == pytest.approx(whole.training.test.baseline, rel=1e-9)


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-7])
def test_columns_that_nearly_or_wholly_depend_on_others(sales, tmp_path, noise):
    twin = sales["a"] * 2 + noise * np.random.default_rng(1).normal(size=sales.height)
    sales.with_columns(twin=twin).write_parquet(path := tmp_path / "twin.parquet")
    whole, streamed = both(path, "y", model="linear", only=["a", "twin", "shop"])
    assert_same_fit(whole, streamed, 1e-9 if noise != 1e-7 else 1e-6)


@pytest.mark.parametrize("target", ["won", "tier"])
def test_logistic_regression_by_passes(sales_csv, target):
    whole, streamed = both(
        sales_csv, target, model="linear", class_weight="balanced", calibrate=False
    )
    assert_same_fit(whole, streamed, 1e-5)
    assert streamed.scores == pytest.approx(whole.scores, abs=1e-4)
    errors = (model.summary().values[..., 1] for model in (streamed, whole))
    np.testing.assert_allclose(*errors, rtol=1e-3)


@pytest.mark.parametrize("target", ["won", "tier"])
@pytest.mark.parametrize("model", ["ridge", "lasso"])
def test_penalised_classes_are_fitted_to_all_rows(sales_csv, model, target):
    choices = {"only": COLUMNS, "threads": 1, "calibrate": False}
    streamed = schuss.train(sales_csv, target, model=model, memory=TINY, **choices)
    method, kind = streamed.learner.settings, "l1" if model == "lasso" else "l2"
    same = LogisticRegression(penalty=kind, C=1 / getattr(method, kind), tol=1e-8)
    whole = schuss.train(sales_csv, target, model=same, **choices)
    np.testing.assert_allclose(*(m.predict_proba(sales_csv) for m in (streamed, whole)), atol=1e-5)


def test_the_medians_of_many_columns_are_exact(tmp_path):
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((3_000, 40)) < 0.1, np.nan, rng.exponential(size=(3_000, 40)))
    pl.DataFrame(cells, nan_to_null=True).write_parquet(path := tmp_path / "wide.parquet")
    assert_same_fit(*both(path, "column_0", model="linear", only=None))


def test_a_level_that_separates_the_classes_stays_modest(sales, tmp_path):
    is_rare = (pl.col("won") == "yes") & (pl.int_range(pl.len()) < 20)
    table = sales.with_columns(shop=pl.when(is_rare).then(pl.lit("new")).otherwise("shop"))
    table.write_csv(path := tmp_path / "rare.csv")
    assert_same_fit(*both(path, "won", model="linear"), 1e-4)


@pytest.mark.parametrize(
    ("target", "choices"),
    [
        ("y", {"test_size": 0.33, "weight": "w"}),
        ("tier", {"seed": 7}),
        ("won", {"time": "day"}),
        ("won", {"group": "client"}),
        ("y", {"group": "tier", "test_size": 0.25}),
    ],
)
def test_the_test_rows_are_those_of_the_table_in_memory(sales_csv, monkeypatch, target, choices):
    monkeypatch.setattr(sample, "FEWEST_ROWS", 10**6)  # so that the sample shows every row
    found = []
    for memory in (None, TINY, "20MB"):
        given = choices | {"memory": memory, "only": ["a"]}
        with training.open_job(training.train_arguments("", sales_csv, target, given)) as job:
            found.append(job.data.index_in_source(job.data.test_rows).tolist())
    assert found[0] == found[1] == found[2]


def test_ranks_are_exact_whatever_the_chunks():
    rng = np.random.default_rng(0)
    numbers = np.r_[rng.standard_cauchy(3_000), rng.integers(-3, 3, 3_000), -0.0, 1e300]
    chunks, wanted = np.array_split(rng.permutation(numbers), 7), rng.integers(6_002, size=20)
    found = ranks.keys_at(wanted, lambda asked: (asked.count(ranks.as_keys(c)) for c in chunks))
    expected = np.sort(numbers)[wanted]
    assert ranks.as_numbers(found.keys).tolist() == expected.tolist()
    assert found.below.tolist() == [(numbers < value).sum() for value in expected]
    assert found.equal.tolist() == [(numbers == value).sum() for value in expected]


@pytest.mark.parametrize(
    ("target", "score", "order"), [("y", "rmse", "a"), ("won", "log_loss", "won")]
)
def test_the_ensemble_is_as_good_also_on_a_sorted_file(sales, tmp_path, target, score, order):
    sales.sort(order).write_csv(path := tmp_path / "sorted.csv")
    whole, streamed = both(path, target, effort="fast", settings={"width": 32, "epochs": 8})
    assert streamed.scores[score] == pytest.approx(whole.scores[score], rel=0.02)
    assert streamed.scores[score] < 0.9 * streamed.training.test.baseline[score]
    if target == "y":
        low, high = map(pl.Series, streamed.predict_interval(sales).T)
        assert sales["y"].is_between(low, high).mean() == pytest.approx(0.9, abs=0.04)


def test_a_network_of_ones_own_is_as_good(sales, tmp_path):
    sales.sort("tier").write_csv(path := tmp_path / "sorted.csv")
    network = nn.Sequential([nn.Dense(16, "relu"), nn.Dense(3, "softmax")])
    network.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
    bag = [f.bag("shop", width=4)]
    whole, streamed = both(path, "tier", model=network, epochs=8, weight="w", features=bag)
    assert streamed.scores["log_loss"] == pytest.approx(whole.scores["log_loss"], rel=0.02)


def test_no_network_learns_from_its_validation_period(sales_csv):
    given = {"memory": TINY, "time": "day", "only": ["day"], "features": f.numeric("day")}
    with training.open_job(training.train_arguments("", sales_csv, "y", given)) as job:
        problem = job.encode(job.data.train_rows, job.data.test_rows).problem
        ((_, held),) = problem.holdouts(1)
        blocks = [
            encoded.dense[:, 0] for encoded, *_ in problem.bulk.blocks(np.random.default_rng(0))
        ]
    assert sum(map(len, blocks)) == problem.bulk.rows > 5_000
    assert max(map(max, blocks)) < problem.encoded.dense[held, 0].min()


def test_features_come_from_the_training_rows_and_are_bounded(sales, tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "MOST_LABELS", 2_500)
    is_late, row = pl.col("day") == sales["day"].max(), pl.int_range(pl.len())
    table = sales.with_columns(
        shop=pl.when(is_late).then(pl.lit("late")).otherwise("shop"),
        a=pl.when(is_late).then(1e6).otherwise("a"),
        item=pl.format("item {}", pl.when(row % 2 == 0).then(row % 10).otherwise(row + 10)),
    )
    table.write_csv(path := tmp_path / "late.csv")
    given = {"memory": TINY, "time": "day", "only": ["a", "shop", "item"]}
    given["features"] = f.category("item", min_count=1)
    with training.open_job(training.train_arguments("", path, "y", given)) as job:
        problem = job.encode(job.data.train_rows, job.data.test_rows).problem
        count = job.all_rows.training.rows
    item, shop = problem.encoder.layout.categories
    assert "late" not in shop.levels and problem.encoder.layout.scales[0] < 2
    assert "item 8" in item.levels and len(item.levels) < 2_500
    assert item.counts.sum() == shop.counts.sum() == count


def test_leaks_are_noticed(sales, tmp_path, caplog):
    table = sales[:5_000].drop("client")
    table = table.with_columns(later=pl.col("y") * 2, order_id=pl.int_range(pl.len()))
    pl.concat([table, table]).write_csv(path := tmp_path / "leaky.csv")
    model = schuss.train(path, "y", model="linear", only=["a", "later"], memory=TINY, threads=1)
    telling, repeats = model.training.warnings
    assert "'later' alone all but determines" in telling
    assert 750 < int(repeats.split()[0]) < 850 and "of a sample of" in repeats
    assert "The values of 'order_id' repeat" in caplog.text


def test_a_separate_test_table_and_unlabelled_rows(sales, tmp_path, caplog):
    table = sales.with_columns(y=pl.when(pl.int_range(pl.len()) > 3_000).then("y"))
    table[:9_000].write_csv(path := tmp_path / "train.csv")
    table[9_000:].select("y", *COLUMNS).write_parquet(test := tmp_path / "test.parquet")
    whole, streamed = both(path, "y", model="linear", test_data=test)
    assert_same_fit(whole, streamed)
    assert streamed.scores == pytest.approx(whole.scores, rel=1e-9)
    assert caplog.text.count("Left out 3,001 rows") == 2


def test_labels_that_are_stored_as_strings_stay_strings(sales, tmp_path):
    sales.cast({"tier": pl.String}).write_parquet(path := tmp_path / "strings.parquet")
    model = schuss.train(path, "tier", model="linear", only="a", memory=TINY, threads=1)
    assert model.classes == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"features": f.lag("a", time="day", name="before")}, "'before' looks back.*8 MB"),
        ({"model": "knn"}, "'knn' keeps every training row"),
        ({"model": HuberRegressor()}, "HuberRegressor cannot learn in passes"),
        ({"model": "linear", "quantile": 0.9}, "quantile loss cannot learn in passes"),
        ({"model": "linear", "features": f.one_hot("a")}, r"limit is 1,000\. 'a' has"),
        ({"target": "wno"}, "Did you mean 'won'"),
        ({"target": "a", "task": "multiclass"}, "over 1,000 different values in 12,000 rows"),
        ({"weight": "a"}, r"negative or infinite in .* \(rows 2, "),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(sales_csv, choices, message):
    with pytest.raises(SchussError, match=message):
        schuss.train(sales_csv, **{"target": "y", "only": ["a"], "memory": TINY} | choices)
