from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler

from schuss import SchussError
from schuss import features as f


@pytest.fixture
def x():
    rng = np.random.default_rng(0)
    return np.where(rng.random(200) < 0.2, np.nan, rng.poisson(4, 200) ** 2)


@pytest.mark.parametrize("how", ["mean", "median", "most_frequent", -7])
def test_imputation_agrees_with_scikit_learn(fit, x, how):
    imputer = SimpleImputer(strategy="constant" if how == -7 else how, fill_value=-7)
    expected = imputer.fit_transform(x[:, None])
    dense = fit({"x": x}, f.numeric("x", impute=how, flag=False, scale="none")).encoded.dense
    assert_allclose(dense, expected)


@pytest.mark.parametrize(
    ("how", "scaler"),
    [("standard", StandardScaler), ("minmax", MinMaxScaler), ("robust", RobustScaler)],
)
def test_scaling_agrees_with_scikit_learn(fit, x, how, scaler):
    dense = fit({"x": x}, f.numeric("x", scale=how)).encoded.dense[~np.isnan(x), 0]
    assert_allclose(dense, scaler().fit_transform(x[:, None])[~np.isnan(x), 0], atol=1e-12)


def test_a_number_is_filled_then_clipped_then_logged(fit, x):
    fitted = fit({"x": x}, f.numeric("x", impute=100, clip=(None, 30), log1p=True))
    assert_allclose(fitted.column("x_log1p"), np.log1p(np.fmin(x, 30)), atol=1e-12)
    assert_allclose(fitted.column("x_missing"), np.isnan(x))


def test_a_number_below_the_domain_of_log1p_is_a_flagged_gap_later(fit):
    fitted = fit({"x": [0.0, 1.0, 7.0, None]}, f.numeric("x", log1p=True))
    assert_allclose(fitted({"x": [-5.0]}).dense, fitted({"x": [None]}).dense)


def test_buckets_by_edges_hold_their_lower_end(fit):
    fitted = fit({"age": [3, 18, 64.9, 65, None]}, f.buckets("age", edges=[18, 65]))
    assert fitted.column("age_bucket") == ["<18", "[18, 65)", "[18, 65)", ">=65", "(other)"]


def test_buckets_by_count_are_equally_filled_and_never_empty(fit):
    data = {"even": np.arange(100.0), "tied": [0.0] * 90 + [1.0] * 10, "one": [1.0] * 100}
    categories = fit(data, f.buckets(list(data), count=4)).encoder.layout.categories
    assert [c.counts[1:].tolist() for c in categories] == [[25] * 4, [90, 10], [100]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["b", "b", "b", "a", "a", "c", "(missing)"]),
        ({"levels": ["c", "a", "z"]}, ["(other)"] * 3 + ["a", "a", "c", "(other)"]),
        ({"min_count": 2}, ["b", "b", "b", "a", "a", "(other)", "(other)"]),
        ({"max_levels": 1}, ["b"] * 3 + ["(other)"] * 4),
        ({"impute": "most_frequent"}, [*"bbbaacb"]),
        ({"impute": "none"}, [*"bbbaac", "none"]),
    ],
)
def test_vocabulary_options(fit, options, expected):
    assert fit({"c": [*"bbbaac", None]}, f.one_hot("c", **options)).column("c") == expected


def test_long_integer_ids_stay_distinct_as_categories(fit):
    ids = [2**60, 2**60 + 1]
    assert fit({"n": ids}, f.one_hot("n")).column("n") == [str(n) for n in ids]


def test_many_levels_each_get_their_own_code(fit):
    names = [f"v{i}" for i in np.random.default_rng(0).integers(20_000, size=50_000)]
    assert fit({"c": names}, f.one_hot("c")).column("c") == names


def test_hashes_and_crosses_fill_their_buckets_evenly(fit):
    a, b = np.divmod(np.arange(4900), 70)
    specs = f.hashed("n", buckets=50), f.crossed("a", "b", buckets=50), f.ignore("a", "b")
    for category in fit({"n": 70 * a + b, "a": a, "b": b}, *specs).encoder.layout.categories:
        assert category.counts[0] == 0
        assert ((category.counts[1:] - 98) ** 2 / 98).sum() < 95  # chi-squared, 49 degrees


def test_a_cross_tells_order_apart_and_has_no_level_for_unknown_parts(fit):
    fitted = fit({"a": ["x", "y"], "b": ["y", "x"]}, f.crossed("a", "b"))
    assert len(set(fitted.column("a_x_b"))) == 2
    assert fitted.column("a_x_b", fitted({"a": ["new"], "b": ["x"]})) == ["(other)"]


@pytest.mark.parametrize("only", [False, True])
def test_polynomials_agree_with_scikit_learn(fit, only):
    data = pd.DataFrame(np.random.default_rng(0).normal(2, 3, (50, 3)), columns=list("abc"))
    reference = PolynomialFeatures(3, interaction_only=only, include_bias=False)
    expected = reference.set_output(transform="pandas").fit_transform(data)
    fitted = fit(data, f.polynomial("a", "b", "c", degree=3, interactions_only=only))
    assert list(fitted.encoder.layout.numbers) == [n.replace(" ", "*") for n in expected]
    for name, values in expected.items():
        assert_allclose(fitted.column(name.replace(" ", "*")), values, atol=1e-10)


def test_arithmetic_keeps_gaps_and_leaves_its_columns_automatic(fit):
    data = {"a": [6.0, 1.0, None, 2.0], "b": [3.0, 0.0, 1.0, 4.0]}
    made = f.difference("a", "b"), f.ratio("a", "b"), f.product("a", "b")
    fitted = fit(data, f.numeric(made, f.threshold(made[0], above=1), impute=-9, flag=False))
    assert fitted.encoder.layout.numbers[:5] == ("a-b", "a/b", "a*b", "(a-b)>1", "a")
    assert_allclose(fitted.column("a-b"), [3, 1, -9, -2])
    assert_allclose(fitted.column("a/b"), [2, -9, -9, 0.5])
    assert_allclose(fitted.column("a*b"), [18, 0, -9, 8], atol=1e-12)
    assert_allclose(fitted.column("(a-b)>1"), [1, 0, -9, 0], atol=1e-12)


def test_a_numeric_source_is_imputed_but_not_scaled(fit):
    spec = f.difference(f.numeric("a", "b", impute="mean"))
    fitted = fit({"a": [10.0, None, 30.0], "b": [1.0, 2.0, 3.0]}, spec)
    assert_allclose(fitted.column("a-b"), [9, 18, 27])


def test_a_date_as_a_category_is_named_by_its_day(fit):
    fitted = fit({"day": [date(2024, 3, 1), None]}, f.one_hot("day"))
    assert fitted.column("day") == ["2024-03-01", "(missing)"]
    assert fitted.column("day", fitted({"day": ["2024-03-01 00:00"]})) == ["2024-03-01"]


def test_dates_differ_in_days(fit):
    data = {"out": [date(2024, 3, 1), date(2024, 1, 3)], "in": [date(2024, 2, 1), date(2024, 1, 1)]}
    assert_allclose(fit(data, f.difference("out", "in")).column("out-in"), [29, 2])


def test_yes_and_no_are_numbers_and_equals_makes_one_of_other_text(fit):
    data = {"wet": ["Yes", "No", None], "sky": ["rain", "sun", "snow"]}
    fitted = fit(data, f.numeric("wet", impute=0), f.equals("sky", ["Rain", "snow"], name="falls"))
    assert_allclose(fitted.column("wet"), [1, 0, 0])
    assert_allclose(fitted.column("falls"), [1, 0, 1])


@pytest.mark.parametrize("span", [3, 2000, 150_000])
def test_date_parts_agree_with_pandas(fit, span):
    seconds = np.random.default_rng(span).integers(-span * 43_200, span * 43_200, 5000)
    t = pd.Series(pd.to_datetime(seconds, unit="s")).mask(np.arange(5000) % 9 == 0)
    expected = {p: getattr(t.dt, p) for p in ("year", "quarter", "month", "day", "hour", "minute")}
    expected |= {
        "year_month": 100 * t.dt.year + t.dt.month,
        "day_of_year": t.dt.day_of_year,
        "weekday": t.dt.day_of_week + 1,
        "day_number": (t - pd.Timestamp(0)) / pd.Timedelta(days=1),
    }
    spec = f.numeric(f.date_part("t", list(expected)), impute=-1, flag=False, scale="none")
    assert_allclose(fit({"t": t}, spec).encoded.dense, pd.DataFrame(expected).fillna(-1))


def test_bags_count_tokens_as_scikit_learn_does(fit):
    texts = ["The cat, the hat.", "a cat", None, "Hat trick", "THE END"]
    fitted = fit({"t": texts, "tags": ["a b; c", "c;c", "a b", None, "d"]},
                 f.bag("t"), f.bag("tags", separator=";", min_count=1))  # fmt: skip
    words, tags = fitted.encoder.layout.bags
    assert (words.levels[1:], tags.levels[1:]) == (("cat", "hat", "the"), ("a b", "c", "d"))
    bags, counts = fitted.encoded.sparse, np.zeros((5, 8))
    counts[np.repeat(np.arange(5), np.diff(bags.starts)), bags.columns] = bags.values
    expected = CountVectorizer(vocabulary=words.levels[1:]).transform(t or "" for t in texts)
    assert_allclose(counts[:, 1:4], expected.toarray())
    assert_allclose(counts[:, 0], [0, 1, 0, 1, 1])
    assert_allclose(counts[:, 5:], [[1, 1, 0], [0, 2, 0], [1, 0, 0], [0, 0, 0], [0, 0, 1]])


def test_named_columns_get_what_is_asked_and_the_rest_stay_automatic(fit):
    data = {"Size": [1, 2, 3], "x": [1.0, 2.0, 4.0], "c": [*"aba"], "z": [3, 1, 2]}
    fitted = fit(data, f.one_hot("size"), f.ignore("z"))
    assert fitted.encoder.layout.numbers == ("x",)
    assert [c.name for c in fitted.encoder.layout.categories] == ["Size", "c"]
    assert fitted.told["z"] == "left out: it is ignored on request"


def test_a_feature_is_previewed_beside_its_columns():
    data = {"a": [1.0, None, 5.0], "b": [*"xyx"], "tags": ["p q p", "q", None]}
    shown = f.numeric("a", impute=0).preview(data, rows=2)
    assert shown.to_dict(as_series=False) == {
        "a (raw)": [1, None],
        "a": [1, 0],
        "a_missing": [0, 1],
    }
    assert f.buckets("a", edges=[2]).preview(data)["a_bucket"].to_list() == ["<2", "(other)", ">=2"]
    assert f.bag("tags").preview(data)["tags"].to_list() == ["p: 2, q: 1", "q: 1", ""]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: f.numeric("agee"), "Did you mean 'age'"),
        (lambda: f.numeric("age", impute="medain"), "Did you mean 'median'"),
        (lambda: f.numeric("age", clip=(5, 1)), "lower end first"),
        (lambda: f.numeric("age", clip=5), "a pair"),
        (lambda: f.numeric("age", flag="no"), "true or false"),
        (lambda: f.numeric("age", log1p=True), "above -1, and 'age' has -3"),
        (lambda: f.numeric("town"), "'town' is used as a number.*'Oslo'"),
        (lambda: f.numeric(f.hashed("town")), "where one number is needed"),
        (lambda: f.numeric("note"), "'note', because it has no values"),
        (lambda: f.numeric("age", "town", name="n"), "cannot share the name"),
        (lambda: f.numeric(3), "takes column names"),
        (lambda: f.ratio("age", "y"), "'y', which is the target"),
        (lambda: f.ratio("age"), "exactly 2"),
        (lambda: f.threshold("age", above=1, name="town"), "'town' is taken"),
        (lambda: f.threshold("age"), "above=, below= or both"),
        (lambda: f.equals("town", "Olso"), "never 'Olso'. Did you mean 'Oslo'"),
        (lambda: f.date_part("age", "month"), "does not hold dates"),
        (lambda: f.buckets("age", edges=[2, 1]), "rising"),
        (lambda: f.hashed("town", buckets=10**9), "from 1 to 1,000,000"),
        (lambda: f.embedding("town", width=0), "width must be"),
        (lambda: f.one_hot(f.hashed("town"), min_count=2), "has its levels already"),
        (lambda: f.one_hot("town", levels=["a", "a"]), "no repeat"),
        (lambda: f.polynomial([f"x{i}" for i in range(100)], degree=3), "176,850 terms"),
        (lambda: f.rolling("age", "sum", time="age"), "needs a window"),
        (lambda: f.rolling("age", window="3mo", time="age"), "positive length"),
        (lambda: f.rolling("y", window="3d", time="age"), "holds numbers, so give a number"),
        (lambda: f.lag("y", 0, time="age"), "steps must be"),
        (lambda: f.lag("y", time="town"), "dates or numbers"),
        (lambda: f.lag(f.lag("y", time="age"), time="age"), "another rolling or lag"),
        (lambda: f.lag(f.numeric("y"), time="age"), "hide a lack of history"),
        (lambda: "age", "to choose columns, use only="),
    ],
)
def test_a_wrong_spec_is_refused_with_its_cause(fit, make, message):
    data = {"age": [-3, 4], "town": ["Oslo", "Oslo"], "note": [None, None], "y": [0, 1]}
    with pytest.raises(SchussError, match=message):
        fit(data, make(), withheld=["y"])


def test_a_level_to_impute_is_matched_like_any_other(fit):
    fitted = fit({"c": ["Yes", None, "No"]}, f.one_hot("c", impute="yes"))
    assert fitted.column("c") == ["Yes", "Yes", "No"]


def test_a_count_can_be_over_text(fit):
    data = {"t": [1, 2, 3, 4], "page": ["home", None, "cart", "home"]}
    fitted = fit(data, f.rolling("page", "count", window=3, time="t", name="visits"))
    assert fitted.column("visits") == pytest.approx([0, 1, 1, 2])


def test_fitted_features_are_previewed_on_any_source(fit):
    encoder = fit({"x": [1.5, 2.5], "zip": ["01234", "75001"]}).encoder
    for data in [b"ZIP,X\n1234,2.5\n", [{"x": 2.5, "zip": 1234}]]:
        assert encoder.preview(data).rows() == [(2.5, "01234")]
