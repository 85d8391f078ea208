import warnings
from functools import partial

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import linear_model as theirs
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeRegressor

import schuss
from schuss import SchussError, features, nn, plots
from schuss import estimators as e
from schuss.plots.text import _family_with

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
AMOUNT = 3 * X[:, 0] - X[:, 1] + RNG.normal(size=300)
ANSWER = np.where(AMOUNT > 1, "ask", "bid")  # the rarer, and so the positive one, sorts first
TABLE = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "amount": AMOUNT, "answer": ANSWER})


@pytest.fixture(scope="module")
def of_numbers():
    return schuss.train(TABLE, "amount", drop="answer", model="linear")


@pytest.fixture(scope="module")
def of_classes():
    return schuss.train(TABLE, "answer", drop="amount", model="linear")


@pytest.fixture(scope="module")
def of_towns():
    """Towns of even number are rich."""
    towns = RNG.integers(12, size=1500)
    table = pl.DataFrame(
        {"town": [f"town {n}" for n in towns], "y": towns % 2 + RNG.normal(0, 0.1, 1500)}
    )
    network = nn.Sequential([nn.Dense(1)])
    network.compile(nn.optimizers.Adam(0.02), "mse")
    embedded = [features.embedding("town", width=3)]
    return schuss.train(table, "y", model=network, features=embedded, epochs=10, threads=1)


@pytest.fixture(scope="module")
def every_plot(of_numbers, of_classes, of_towns):
    return {
        "activations": (),
        "calibration": (of_classes, TABLE),
        "coefficients": (of_numbers,),
        "confusion_matrix": (of_classes, TABLE),
        "contributions": (of_classes, TABLE),
        "decision_boundary": (of_classes, TABLE),
        "descent": (["sgd", "adam"], X[:, 0], AMOUNT),
        "embedding": (of_towns,),
        "fit": (np.poly1d([3, 0]), X[:, 0], AMOUNT),
        "images": (RNG.random((3, 4, 6, 3)), ["a", "b", "c"]),
        "importance": (of_numbers, TABLE),
        "learning_curve": (of_numbers, TABLE),
        "loss_curves": (of_towns,),
        "losses": (),
        "partial_dependence": (of_classes, TABLE, "a"),
        "precision_recall": (of_classes, TABLE),
        "coefficient_path": (e.Ridge(), X, AMOUNT),
        "residuals": (of_numbers, TABLE),
        "rewards": ([1.0, 3.0, 2.0],),
        "roc": (of_classes, TABLE),
        "row_map": (schuss.segment(TABLE, k=2),),
        "true_against_predicted": (of_numbers, TABLE),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", plots.__all__)
def test_each_draws_on_given_axes_and_touches_nothing_else(name, every_plot):
    settings, ax = dict(mpl.rcParams), Figure(dpi=20).subplots()
    assert getattr(plots, name)(*every_plot[name], ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert ax.has_data() and not plt.get_fignums() and dict(mpl.rcParams) == settings


def test_curves_of_classes_agree_with_scikit_learn(of_classes, curves):
    is_positive, chance = ANSWER == "ask", of_classes.predict_proba(TABLE)[:, 0]
    ((label, points),) = curves(plots.roc(of_classes, TABLE)).items()
    assert label == f"ask ({metrics.roc_auc_score(is_positive, chance):.3f})"
    assert_allclose(points.T, metrics.roc_curve(is_positive, chance, drop_intermediate=False)[:2])
    (points,) = curves(plots.precision_recall(of_classes, TABLE)).values()
    precision, recall, _ = metrics.precision_recall_curve(is_positive, chance)
    assert_allclose(points[1:].T, [recall[-2::-1], precision[-2::-1]])
    kept, promised = calibration_curve(is_positive, chance, n_bins=10)
    assert_allclose(plots.calibration(of_classes, TABLE).lines[0].get_data(), [promised, kept])


def test_a_long_curve_is_thinned_and_keeps_its_area():
    x = RNG.normal(size=(20_000, 1))
    y = x[:, 0] + RNG.normal(size=20_000) > 1
    model = theirs.LogisticRegression().fit(x, y)
    alarms, hits = plots.roc(model, x, y).lines[0].get_data()
    assert len(hits) <= 400
    assert np.trapezoid(hits, alarms) == pytest.approx(metrics.roc_auc_score(y, x[:, 0]), abs=1e-3)


def test_the_confusion_matrix_of_an_estimator():
    y = np.array(["low", "mid", "top"])[np.digitize(AMOUNT, [-1, 1])]
    model = e.LogisticRegression().fit(X, y)
    ax = plots.confusion_matrix(model, X, y)
    counts = [int(text.get_text()) for text in ax.texts]
    assert counts == metrics.confusion_matrix(y, model.predict(X)).ravel().tolist()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["low", "mid", "top"]


def test_residuals_are_the_truth_less_the_prediction(of_numbers):
    predicted = of_numbers.predict(TABLE)
    rows = plots.true_against_predicted(of_numbers, TABLE).lines[0]
    assert_allclose(rows.get_data(), [predicted, AMOUNT])
    assert_allclose(
        plots.residuals(of_numbers, TABLE).lines[0].get_data(), [predicted, AMOUNT - predicted]
    )


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_the_boundary_is_where_the_answer_changes(threshold):
    model = schuss.train(TABLE, "answer", drop="amount", model="linear", threshold=threshold)
    border = plots.decision_boundary(model, TABLE).collections[1].get_paths()[0].vertices
    chance = model.predict_proba({"a": border[:, 0], "b": border[:, 1]})[:, 0]
    assert_allclose(chance, threshold or 0.5, atol=0.01)


def test_a_fit_shows_the_rows_that_have_a_target_by_name():
    table = pl.DataFrame({"x": [0.0, 1, 2, 3, 4], "y": [0.1, None, 4.2, 5.9, 8.3]})
    model = schuss.train(table, "y", model="linear", test_size=0)
    ax = plots.fit(model, table, labels=[*"abcde"])
    rows, line = (each.get_xydata() for each in ax.lines)
    assert np.array_equal(rows, table.drop_nulls().to_numpy())
    assert_allclose(np.polyfit(*line.T, 1), np.polyfit(*rows.T, 1))
    assert {text.get_text(): text.xy[0] for text in ax.texts} == {"a": 0, "c": 2, "d": 3, "e": 4}


def test_recorded_steps_are_drawn_as_losses_lines_and_a_path(curves):
    x = (X[:, :1] - X[:, 0].mean()) / X[:, 0].std()
    steady = {"learning_rate": "constant", "eta0": 0.04, "batch_size": None, "max_iter": 100}
    run = e.SGDRegressor(penalty=None, tol=None, record_steps=True, **steady).fit(x, AMOUNT)
    best = np.polyfit(x[:, 0], AMOUNT, 1)
    path = best * (1 - 0.96 ** np.arange(101))[:, None]  # each step closes 4% of the gap
    assert_allclose(curves(plots.descent({"run": run}, x, AMOUNT))["run"], path, rtol=1e-4)
    line = curves(plots.fit(run, x, AMOUNT, steps=[30]))["after 30 steps"]
    assert_allclose(np.polyfit(*line.T, 1), path[30], rtol=1e-4)
    losses = [np.mean((np.polyval(step, x[:, 0]) - AMOUNT) ** 2) / 2 for step in path[:-1]]
    assert_allclose(curves(plots.loss_curves({"run": run}))["run"][:, 1], losses, rtol=1e-4)


def test_losses_have_their_textbook_shapes(curves):
    shapes = curves(plots.losses(["mse", "mae", "huber"]))
    error = shapes["mse"][:, 0]
    huber = np.where(abs(error) <= 1, error**2 / 2, abs(error) - 0.5)
    assert_allclose([shape[:, 1] for shape in shapes.values()], [error**2, abs(error), huber])


def test_coefficients_stand_by_their_names_with_the_largest_first(curves):
    models = [each.fit(TABLE["b", "a"], AMOUNT) for each in (e.Ridge(), e.Lasso(0.5))]
    ax = plots.coefficients(models)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"]
    assert_allclose(curves(ax)["Lasso(alpha=0.5)"][:, 0], models[1].coef_[::-1])


def test_a_network_of_images_and_its_mistakes(curves):
    digits = load_digits()
    x, y = digits.images / 16, digits.target
    network = nn.Sequential([nn.Flatten(), nn.Dense(10, "softmax")], seed=0, threads=1)
    network.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    batches = nn.Dataset.from_tensor_slices((x, y)).shuffle(1000).batch(128)
    history = network.fit(batches, validation_data=batches, epochs=5, verbose=0)
    said = network.predict(x).argmax(axis=1)

    first = np.flatnonzero(said != y)[0]
    ax = plots.images(x, y, model=network, mistakes=True, count=2)
    assert ax.texts[0].get_text() == f"{y[first]} → {said[first]}"
    assert_allclose(ax.images[0].get_array(), x[first])
    accuracy = curves(plots.loss_curves(history, metric="accuracy"))["validation"]
    assert accuracy[-1, 1] == pytest.approx(np.mean(said == y))
    title = plots.confusion_matrix(network, batches).get_title("left")
    assert f"{np.mean(said == y):.1%} right" in title


def test_optimisers_take_their_real_steps(curves):
    momentum = nn.optimizers.SGD(0.05, momentum=0.8)
    path = curves(plots.descent({"heavy": momentum}, X[:, 0], AMOUNT, steps=20, start=(-2, 3)))[
        "heavy"
    ]
    design, place, speed = np.c_[X[:, 0], np.ones(300)], np.array([-2.0, 3.0]), 0
    for step in path[1:]:
        speed = 0.8 * speed - 0.05 * 2 * design.T @ (design @ place - AMOUNT) / 300
        place = place + speed
        assert_allclose(step, place, atol=1e-4)
    assert len(path) == 21 and momentum.iterations == 0


@pytest.mark.parametrize(
    ("plot", "which"),
    [
        (plots.activations, ["sigmoid", "gelu", "softmax", nn.activations.silu]),
        (plots.losses, ["binary_crossentropy", "squared_hinge"]),
        (plots.losses, nn.losses.Huber(0.5)),
    ],
)
def test_dashed_lines_are_the_slopes_of_the_solid_ones(plot, which):
    lines = plot(which, derivatives=True).lines[:-1]
    assert len(lines) == 2 * np.size(which)
    for value, slope in zip(lines[::2], lines[1::2], strict=True):
        x, y = value.get_data()
        assert_allclose(slope.get_ydata(), np.gradient(y, x), atol=0.02)


def test_paths_agree_with_scikit_learn(curves):
    for ours, reference in [(e.Lasso(tol=1e-9), theirs.Lasso), (e.Ridge(), theirs.Ridge)]:
        path = curves(plots.coefficient_path(ours, TABLE["a", "b"], AMOUNT))["b"]
        for alpha, coefficient in path[::13]:
            expected = reference(alpha, tol=1e-9).fit(X, AMOUNT).coef_[1]
            assert coefficient == pytest.approx(expected, abs=1e-5)


def test_a_path_does_not_pass_off_classes_as_columns():
    with pytest.raises(schuss.SchussError, match="one target, or two classes"):
        plots.coefficient_path(e.LogisticRegression(), X, np.arange(len(X)) % 3, alphas=[1, 2])


def test_a_learning_curve_tells_variance_from_bias(curves):
    tree = curves(plots.learning_curve(DecisionTreeRegressor(random_state=0), X, AMOUNT))
    assert tree["training rows"][-1].tolist() == [240, 0] and tree["held-out rows"][-1, 1] > 1.2
    blind = curves(plots.learning_curve("linear", TABLE, "amount", only="b", repeats=1))
    assert blind["training rows"][-1, 1] > 2.7 and blind["held-out rows"][-1, 1] > 2.7


def test_a_learning_curve_leaves_the_network_untrained(curves):
    network = nn.Sequential([nn.Dense(1, "sigmoid")], seed=0, threads=1)
    network.compile(nn.optimizers.Adam(0.1), "binary_crossentropy")
    ax = plots.learning_curve(network, X, AMOUNT > 1, shares=[1], repeats=1, epochs=10)
    assert curves(ax)["held-out rows"][0, 1] < 0.2 and not network.built


def test_an_embedding_puts_like_levels_together(of_towns):
    places = {int(text.get_text()[5:]): text.xy[0] for text in plots.embedding(of_towns).texts}
    sides = {(town % 2, across > 0) for town, across in places.items()}
    assert len(places) >= 4 and len(sides) == 2


def test_explanations_are_drawn_as_they_are_computed(of_numbers, of_classes):
    found = of_numbers.importance(TABLE)
    ax = plots.importance(found)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"]
    assert_allclose([bar.get_width() for bar in ax.patches], found.mean)
    last = plots.contributions(of_numbers, TABLE, index=5).patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(of_numbers.predict(TABLE)[5])
    _, chance = plots.partial_dependence(of_classes, TABLE, "a").lines[0].get_data()
    assert chance[0] < 0.05 and chance[-1] > 0.95


def test_rewards_have_a_moving_mean(curves):
    mean = curves(plots.rewards([1, 3, 8, 4], window=2))["mean of the last 2"]
    assert mean.tolist() == [[1, 1], [2, 2], [3, 5.5], [4, 6]]


def test_a_map_colours_rows_by_segment(curves):
    segments = schuss.segment(TABLE, k=3)
    for group, points in zip(
        segments.groups, curves(plots.row_map(segments)).values(), strict=True
    ):
        assert_allclose(points, segments.map.scores[segments.labels == group.number, :2])


@pytest.mark.parametrize(
    "name", ["$x$", r"$\frac$", "_hidden", "<script>", "a\nb", "价格", "السعر", "x" * 500]
)
def test_names_stay_text(name):
    if not (name.isascii() or _family_with(name[0])):
        pytest.skip("no font has this script")
    table = pl.DataFrame({name: X[:, 0], "b": X[:, 1], "y": np.where(AMOUNT > 1, name, "other")})
    model = schuss.train(table, "y", model="linear")
    drawn = [plots.decision_boundary(model, table), plots.coefficients({name: model})]
    for ax in drawn:
        with warnings.catch_warnings(action="error"):
            ax.figure.draw_without_rendering()
        texts = [text._preprocess_math(text.get_text()) for text in ax.get_legend().get_texts()]
        start = " ".join(name.split())[:20]
        assert any(start in text and len(text) < 50 and not is_math for text, is_math in texts)


def test_the_wrong_kind_of_input_is_named_and_leaves_no_figure(of_numbers, of_classes):
    ridge, margins = e.Ridge().fit(X, AMOUNT), e.SGDClassifier().fit(X, ANSWER)
    for plot, arguments, message in [
        (plots.roc, (of_numbers, TABLE), "for classes"),
        (plots.roc, (of_classes, TABLE.filter(answer="ask")), "two classes or more"),
        (plots.residuals, (of_classes, TABLE), "for numbers"),
        (plots.residuals, (ridge, X), "Give the targets"),
        (plots.residuals, (ridge, X, AMOUNT[:5]), "5 targets for 300 rows"),
        (plots.residuals, (of_numbers, TABLE, AMOUNT), "table alone"),
        (plots.confusion_matrix, (margins, X, np.full(300, "sell")), "'sell'"),
        (plots.calibration, (margins, X, ANSWER), "not probabilities"),
        (plots.fit, (of_numbers, TABLE), "one column of numbers, but this one has 2"),
        (plots.loss_curves, (ridge,), "no record of losses"),
        (plots.descent, (ridge, X[:, 0], AMOUNT), "record_steps"),
        (plots.embedding, (of_numbers,), "no embedding"),
        (plots.importance, (ridge, X), "Give a Model"),
        (plots.coefficients, ([],), "nothing to plot"),
        (partial(plots.images, model=ridge), (X, AMOUNT), "for classes"),
        (plots.images, (X,), "cannot have the shape"),
        (plots.losses, ("hubber",), "Did you mean 'huber'"),
    ]:
        with pytest.raises(SchussError, match=message):
            plot(*arguments)
    assert not plt.get_fignums()
