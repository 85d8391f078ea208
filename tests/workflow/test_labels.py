import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as reference

import schuss
from schuss import SchussError

pytestmark = pytest.mark.usefixtures("short_runs")


def table_of(labels, sizes=None):
    """Rows sorted by class, with a column `x` that tells the classes apart."""
    index = np.repeat(np.arange(len(labels)), sizes or 50)
    x = index + np.random.default_rng(0).normal(0, 0.1, len(index))
    return pl.DataFrame({"x": x, "y": [labels[i] for i in index]}, strict=False)


def linear(table, **arguments):
    return schuss.train(table, "y", model="linear", **arguments)


@pytest.mark.parametrize("learner", ["net", "linear"])
@pytest.mark.parametrize(
    "labels",
    [["yes", "no"], ["big", "small"], [True, False], [0, 1], [3, 100, 7], [1.0, 0.0], ["1", "0"]],
    ids=str,
)
def test_labels_come_back_as_they_were_given(labels, learner, tmp_path):
    table = table_of(labels)
    schuss.train(table, "y", model=learner).save(tmp_path / "m")
    model, truth = schuss.load(tmp_path / "m"), table["y"].to_list()
    assert model.classes == sorted(labels)
    predicted = model.predict(table).tolist()
    assert predicted == truth
    one = model.predict_one({"x": 0})
    assert {type(label) for label in [*predicted, *model.classes, one]} == {type(labels[0])}
    probabilities = model.predict_proba(table)
    assert [model.classes[i] for i in probabilities.argmax(axis=1)] == truth
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.evaluate(table)["accuracy"] == 1


@pytest.mark.parametrize(
    "labels", [["yes", "no"], ["True", "False"], ["3", "100", "7"], ["01", "02"]], ids=str
)
def test_the_command_line_writes_labels_as_the_file_had_them(labels, cli):
    table = table_of(labels)
    table.write_csv("t.csv")
    cli("train", "t.csv", "--target", "y", "--model", "linear")
    written = pl.read_csv(cli("predict", "model.schuss", "t.csv").out.encode(), infer_schema=False)
    assert written["prediction"].to_list() == table["y"].to_list()
    for row in written.iter_rows(named=True):
        assert float(row[f"proba_{row['prediction']}"]) > 0.5


def test_many_whole_numbers_are_regression_unless_overridden(caplog):
    table = table_of(list(range(800)), 2)
    with caplog.at_level("INFO", "schuss"):
        assert linear(table).task == "regression"
    assert "regression, since it holds 800 different numbers" in caplog.text
    assert len(linear(table.head(60), task="classification").classes) == 30
    assert linear(table_of([3, 7, 100]), task="regression").task == "regression"


def test_a_few_rows_of_different_whole_numbers_are_regression():
    assert linear(table_of(list(range(10)), 1)).task == "regression"


def test_a_pandas_categorical_of_numbers_is_classes():
    frame = table_of(list(range(25)), 4).to_pandas().astype({"y": "category"})
    assert linear(frame).classes == list(range(25))


@pytest.mark.parametrize(
    ("labels", "gaps", "classes"),
    [
        (["a", "b"], [None, "", None], ["a", "b"]),
        ([1.0, 2.0], [np.nan, np.inf, -np.inf], [1.0, 2.0]),
        (list(np.arange(50) + 100.5), [np.nan, np.inf, None], None),
    ],
)
def test_empty_and_infinite_labels_are_left_out_and_counted(labels, gaps, classes, caplog):
    clean = table_of(labels, 100 // len(labels))
    dirty = pl.concat([clean, pl.DataFrame({"x": [0.0, 1.0, 2.0], "y": gaps})])
    model = linear(dirty, test_size=0)
    assert (model.classes, model.training.unused_rows) == (classes, 3)
    assert "3 rows (rows 101, 102, 103)" in caplog.text
    assert model.evaluate(dirty) == pytest.approx(linear(clean, test_size=0).evaluate(clean))


@pytest.mark.parametrize(
    ("labels", "sizes", "positive"),
    [
        (["Churned", "Stayed"], [30, 70], "Churned"),
        (["Churned", "Stayed"], [70, 30], "Stayed"),
        (["No", "Yes"], [30, 70], "Yes"),
        ([False, True], [30, 70], True),
        ([-1, 1], [30, 70], 1),
    ],
)
def test_the_positive_class_is_yes_or_else_the_rarer(labels, sizes, positive):
    model = linear(table_of(labels, sizes))
    assert model.positive == positive
    assert f"positive class {positive!r}" in repr(model)


@pytest.mark.parametrize("positive", ["Churned", "Stayed"])
def test_scores_are_about_the_positive_class(positive):
    table = table_of(["Churned", "Stayed"], [60, 140])
    table = table.with_columns(pl.col("x") + np.random.default_rng(1).normal(size=200))
    model = linear(table, positive=positive)
    truth, predicted = table["y"].to_list(), model.predict(table)
    chances = model.predict_proba(table)
    chance, pos = chances[:, model.classes.index(positive)], {"pos_label": positive}
    scores = model.evaluate(table)
    assert scores.pop("top_decile_lift") > 1
    assert scores == pytest.approx(
        {
            "log_loss": reference.log_loss(truth, chances),
            "accuracy": reference.accuracy_score(truth, predicted),
            "auc": reference.roc_auc_score(truth, chances[:, 1]),
            "precision": reference.precision_score(truth, predicted, **pos),
            "recall": reference.recall_score(truth, predicted, **pos),
            "f1": reference.f1_score(truth, predicted, **pos),
            "average_precision": reference.average_precision_score(truth, chance, **pos),
        }
    )


def test_many_class_scores_are_macro_averages(penguins):
    frame = pd.read_csv(penguins)
    model = schuss.train(frame, "island", model="linear")
    truth, predicted, chances = frame["island"], model.predict(frame), model.predict_proba(frame)
    assert model.evaluate(frame) == pytest.approx(
        {
            "log_loss": reference.log_loss(truth, chances),
            "accuracy": reference.accuracy_score(truth, predicted),
            "auc": reference.roc_auc_score(truth, chances, multi_class="ovr"),
            "precision": reference.precision_score(truth, predicted, average="macro"),
            "recall": reference.recall_score(truth, predicted, average="macro"),
            "f1": reference.f1_score(truth, predicted, average="macro"),
        }
    )


@pytest.mark.parametrize("learner", ["net", "linear", "ridge", "lasso"])
def test_a_class_of_one_row_is_kept_for_training(learner):
    table = table_of(["a", "b", "c"], [50, 50, 1])
    model = schuss.train(table, "y", model=learner)
    assert model.predict_proba(table).shape == (101, 3)
    assert model.average[2] > 0


def test_yes_in_any_case_is_one_class():
    model = linear(table_of(["No", "Yes", "yes", "YES"], [50, 40, 5, 5]))
    assert model.classes == ["No", "Yes"]
    assert model.evaluate(table_of(["NO", "yes"]))["accuracy"] == 1


def test_other_labels_that_differ_in_case_need_a_decision():
    table = table_of(["AA", "Aa", "aa"])
    with pytest.raises(SchussError, match="task='multiclass'"):
        linear(table)
    assert linear(table, task="multiclass").evaluate(table)["accuracy"] == 1


def test_an_unseen_label_cannot_be_scored():
    with pytest.raises(SchussError, match=r"'maybe'.*'no', 'yes'"):
        linear(table_of(["no", "yes"])).evaluate(table_of(["no", "maybe"]))


@pytest.mark.parametrize(
    ("labels", "arguments", "message"),
    [
        (["same"], {}, "only one value, 'same'"),
        ([None], {}, "no values"),
        (["a", "b"], {"task": "regression"}, "needs numbers"),
        (["a", "b", "c"], {"task": "binary"}, "needs two classes"),
        (["a", "b"], {"task": "clasification"}, "Did you mean 'classification'"),
        (["a", "b"], {"positive": "c"}, "'c', but the classes of 'y' are 'a', 'b'"),
        (["a", "b", "c"], {"positive": "c"}, "two classes"),
        (["yes", "no"], {"class_weight": {"Yes": 2}}, "'Yes', but the classes .* 'no', 'yes'"),
        (["yes", "no"], {"class_weight": {"yes": -1}}, "above 0"),
        (["2024-01-31", "2024-02-01"], {}, "holds dates"),
    ],
)
def test_a_target_that_cannot_be_learned_is_explained(labels, arguments, message):
    with pytest.raises(SchussError, match=message):
        linear(table_of(labels), **arguments)


def test_a_text_with_50000_values_is_refused():
    with pytest.raises(SchussError, match="50,000 different values"):
        schuss.train(table_of([f"name {i}" for i in range(50_000)], 3), "y")
