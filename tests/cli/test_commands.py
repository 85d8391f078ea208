import argparse
import importlib
import inspect
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import schuss
from schuss.cli import arguments
from schuss.cli.progress import Progress
from schuss.text import printable

pytestmark = pytest.mark.usefixtures("short_runs")

LINEAR = ("--model", "linear")


@pytest.mark.parametrize(
    ("target", "task", "score", "least"),
    [
        ("species", "multiclass", "accuracy", 0.95),
        ("sex", "binary", "auc", 0.9),
        ("body_mass_g", "regression", "r2", 0.8),
    ],
)
def test_train_predict_and_evaluate_agree_with_python(cli, penguins, target, task, score, least):
    trained = json.loads(cli("train", penguins, "--target", target, "--json").out)
    model = schuss.train(penguins, target)
    assert (trained["task"], trained["scores"]) == (task, model.scores)
    assert trained["scores"][score] > least > trained["baseline"][score]

    text = cli("predict", "model.schuss", penguins).out
    predicted = pd.read_csv(io.StringIO(text))
    assert list(predicted) == ["prediction", *(f"proba_{c}" for c in model.classes or [])]
    assert predicted["prediction"].tolist() == pytest.approx(model.predict(penguins).tolist())
    if model.classes:
        np.testing.assert_allclose(predicted.iloc[:, 1:], model.predict_proba(penguins))
    evaluated = cli("evaluate", "model.schuss", penguins, "--json").out
    assert json.loads(evaluated) == model.evaluate(penguins)


def test_train_says_what_it_did(cli, penguins):
    out, err = cli("train", penguins, "--target", "sex", "--drop", "year", *LINEAR)
    for words in ["'female' is positive", "baseline", "average precision", "top-decile lift"]:
        assert words in out
    assert "left out: it was dropped" in out
    assert "p-value" in out
    assert "Left out 11 rows" in err
    assert "baseline" in cli("evaluate", "model.schuss", penguins).out


def test_every_choice_reaches_train(cli, penguins):
    flags = "--target sex --positive male --class-weight male=2 --weight year --group island"
    flags += " --only species --only body_mass_g --seed 3 --test-size 0.3 --refit"
    result = json.loads(cli("train", penguins, *flags.split(), *LINEAR, "--json").out)
    choices = {"positive": "male", "class_weight": {"male": 2}, "weight": "year", "group": "island"}
    choices |= {"only": ["species", "body_mass_g"], "seed": 3, "test_size": 0.3, "refit": True}
    model = schuss.train(penguins, "sex", model="linear", **choices)
    assert result["scores"] == model.scores
    assert result["coefficients"] == model.summary().to_dicts()
    assert (result["train_rows"], result["split"]) == (333, "by group (island)")


@pytest.mark.parametrize(("labels", "typed"), [("0 1", "0"), ("True False", "false")])
def test_the_positive_class_can_be_typed(cli, labels, typed):
    rows = [f"{i % 2 + i / 100},{labels.split()[i % 2]}" for i in range(40)]
    Path("t.csv").write_text("\n".join(["x,y", *rows]))
    result = cli("train", "t.csv", "--target", "y", "--positive", typed, *LINEAR, "--json")
    assert json.loads(result.out)["positive"] == 0


def test_the_written_features_train_the_same_model_and_can_be_edited(cli, penguins):
    common = (penguins, "--target", "body_mass_g", *LINEAR)
    cli("features", *common, "--out", "spec.toml")
    assert cli("features", *common).out == Path("spec.toml").read_text()
    chosen = schuss.choose_features(penguins, "body_mass_g", model="linear")
    assert chosen.to_toml() == Path("spec.toml").read_text()
    automatic = json.loads(cli("train", *common, "--json").out)
    from_file = json.loads(cli("train", *common, "--features", "spec.toml", "--json").out)
    assert from_file["scores"] == pytest.approx(automatic["scores"])

    Path("spec.toml").write_text(schuss.features.to_toml([schuss.features.one_hot("year")]))
    assert "year=2007" in cli("train", *common, "--features", "spec.toml").out


def test_reader_flags_and_standard_input(cli, monkeypatch):
    text = "".join(f"0{i % 9 + 1}/02/2024|{i},5|{-999 if i == 3 else i % 7}\n" for i in range(40))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"d|y|k\n{text}".encode())))
    flags = "--separator | --decimal , --date-order dmy --missing -999 --type k=text --json"
    result = json.loads(cli("train", "-", "--target", "y", *LINEAR, *flags.split()).out)
    assert result["columns"][2]["decision"].startswith("category")
    assert schuss.load("model.schuss").inputs.schema["k"].missing == ("-999",)


def test_a_separate_test_file_and_history(cli):
    table = pd.DataFrame({"day": range(90), "x": np.random.default_rng(0).normal(size=90)})
    table["y"] = table["x"].shift(1).fillna(0)
    for name, rows in [("a", table[:50]), ("b", table[50:70]), ("c", table[70:80])]:
        rows.to_csv(f"{name}.csv", index=False)
    table[80:].to_csv("d.csv", index=False)
    Path("f.toml").write_text(schuss.features.to_toml([schuss.features.lag("x", time="day")]))
    flags = "a.csv --target y --features f.toml --test-data b.csv --json"
    result = json.loads(cli("train", *flags.split(), *LINEAR).out)
    assert (result["test_rows"], result["scores"]["r2"]) == (20, pytest.approx(1))
    assert "--history" in cli("predict", "model.schuss", "d.csv", status=2).err
    cli("predict", "model.schuss", "d.csv", "--history", "c.csv", "--out", "p.parquet")
    np.testing.assert_allclose(pd.read_parquet("p.parquet")["prediction"], table["y"][80:])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train absent.csv --target y", "absent.csv does not exist"),
        ("train t.csv", "--target"),
        ("train t.csv --target y --sed 1", "Did you mean '--seed'"),
        ("train t.csv --target y --seed one", "'one'"),
        ("trian t.csv", "'trian'. Did you mean 'train'"),
        ("train empty.csv --target y", "empty"),
        ("train t.csv --target Wieght", "Did you mean 'weight'"),
        ("train t.csv --target same", "only one value"),
        ("train t.csv --target y --class-weight Yes=2", "'Yes', but the classes"),
        ("train t.csv --target y --class-weight yes=many", "must be a number above 0"),
        ("train t.csv --target y --class-weight yes", "LABEL=NUMBER"),
        ("train t.csv --target y --class-weight yes=2 --class-weight balanced", "not both"),
        ("train t.csv --target y --out m --report ./m", "cannot both be written"),
        ("train t.csv --target y --type weight", "COL=TYPE"),
        ("train t.csv --target y --features absent.toml", "absent.toml"),
        ("train t.csv --target y --out ./t.csv", "also an input"),
        ("train t*.csv --target y --out t.csv", "also an input"),
        ("train t.csv --target misspelt --out absent/m", "folder does not exist"),
        ("predict t.csv model.schuss", "not a Schuss model"),
        ("predict absent.schuss t.csv", "no such file"),
        ("predict model.schuss t.csv --out t.csv", "also an input"),
        ("predict model.schuss other.csv", "'weight' is missing"),
        ("evaluate model.schuss unlabelled.csv", "'y' is missing"),
        ("features t.csv --target y --out t.csv", "also an input"),
    ],
)
def test_bad_input_is_one_message_and_changes_no_file(cli, words, message):
    rows = "".join(f"{i},1,{'yes' if i % 3 else 'no'}\n" for i in range(20))
    texts = {"t": "weight,same,y\n" + rows, "empty": "", "other": "a,b\n1,2\n"}
    for name, text in (texts | {"unlabelled": "weight\n1\n"}).items():
        Path(f"{name}.csv").write_text(text)
    cli("train", "t.csv", "--target", "y", *LINEAR)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    out, err = cli(*words.split(), status=2)
    assert (out, err.count("Error: ")) == ("", 1)
    assert message in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_undefined_score_is_null_in_json(cli, penguins):
    cli("train", penguins, "--target", "sex", *LINEAR)
    pd.read_csv(penguins).query("sex == 'male'").to_csv("males.csv", index=False)
    assert json.loads(cli("evaluate", "model.schuss", "males.csv", "--json").out)["auc"] is None
    assert "undefined" in cli("evaluate", "model.schuss", "males.csv").out


def test_users_text_stays_text(cli):
    name = "[red]a\x1b[2Jb"
    table = pd.DataFrame({name: np.arange(40) % 2 + np.arange(40) / 100, "y": ["=1+1", "ok"] * 20})
    table.to_csv("t.csv", index=False)
    out, err = cli("train", "t.csv", "--target", "y", *LINEAR)
    assert "\x1b" not in out + err
    assert r"[red]a\x1b[2Jb" in out
    assert cli("predict", "model.schuss", "t.csv").out.splitlines()[1].startswith("'=1+1,")
    assert printable("größe\u202e\n") == r"größe\u202e\n"


def test_time_left_ignores_the_wait_before_the_first_step(monkeypatch):
    times = iter([100.0, 104.0])
    monkeypatch.setattr("schuss.cli.progress.monotonic", lambda: next(times))
    progress = Progress()
    progress.report(0.1)
    progress.report(0.3)
    assert str(progress) == "30%, about 14 s left"


def test_a_model_that_was_not_named_for_replacing_is_kept(cli, penguins):
    for target in ("sex", "sex", "species", "island"):
        cli("train", penguins, "--target", target, *LINEAR)
    cli("train", penguins, "--target", "year", *LINEAR, "--out", "model.schuss")
    assert {path.name: schuss.load(path).target for path in Path().iterdir()} == {
        "model.old-1.schuss": "sex",
        "model.old-2.schuss": "species",
        "model.schuss": "year",
    }


def test_kept_columns_tie_predictions_to_their_rows(cli):
    schuss.train(pd.DataFrame({"x": range(30), "y": range(30)}), "y", model="linear").save("m")
    Path("t.csv").write_text("id,x,prediction\n007,1,0\n,,\nNA,2,0\n,3,0\n")
    lines = cli("predict", "m", "t.csv", "--keep", "id", "--keep", "X").out.splitlines()
    assert [line.rpartition(",")[0] for line in lines] == ["id,x", "007,1", "NA,2", ",3"]
    assert "Cannot keep" in cli("predict", "m", "t.csv", "--keep", "prediction", status=2).err


def test_kept_columns_of_a_typed_file_keep_their_types(cli):
    schuss.train(pd.DataFrame({"x": range(30), "y": range(30)}), "y", model="linear").save("m")
    kept = pd.DataFrame({"id": [2**60 + 1, 5], "code": ["007", "1"], "price": [1.0, 2.5]})
    kept.assign(x=[1, 2]).to_parquet("t.parquet")
    cli("predict", "m", "t.parquet", "--out", "o.parquet", *(f"--keep={name}" for name in kept))
    pd.testing.assert_frame_equal(pd.read_parquet("o.parquet")[list(kept)], kept)


@pytest.mark.parametrize(
    ("command", "function"),
    [
        *((name, name) for name in ("train", "describe", "segment", "similar", "components")),
        ("features", "choose_features"),
    ],
)
def test_a_command_has_the_arguments_of_its_function(command, function):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"schuss.cli.commands.{command}").add_arguments(parser)
    flags = {action.dest: action.option_strings for action in parser._actions}
    parameters = {*inspect.signature(getattr(schuss, function)).parameters} - {"options"}
    for_objects = {"epochs", "batch_size", "callbacks", "progress"}
    assert flags.keys() - {"out", "report", "json", "row"} == (
        parameters - for_objects | {*schuss.tables.ReadOptions.__annotations__}
    )
    for name in flags.keys() - {"data", "client"}:
        word = name.replace("_", "-")
        assert flags[name][0] in (f"--{word}", f"--no-{word}", f"--{word.removesuffix('s')}")


@pytest.mark.parametrize("command", arguments.COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        arguments.parse([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: schuss {command} ")


def test_components_agree_with_python(cli, penguins):
    expected = schuss.components(penguins, 2, drop="year")
    flags = "--count 2 --drop year --out scores.parquet --json"
    result = json.loads(cli("components", penguins, *flags.split()).out)
    assert (result["names"], result["loadings"]) == ([*expected.names], expected.loadings.tolist())
    scores = pd.read_parquet("scores.parquet")
    assert list(scores) == ["component_1", "component_2"]
    np.testing.assert_array_equal(scores, expected.scores)


def test_a_column_is_explained_at_the_values_given(cli):
    table = pd.DataFrame({"x": range(30), "y": range(0, 60, 2)})
    table.to_csv("t.csv", index=False)
    schuss.train(table, "y", model="linear").save("m")
    flags = "--column x --value 2.5 --value 10 --json"
    points = json.loads(cli("explain", "m", "t.csv", *flags.split()).out)["points"]
    assert [each["prediction"] for each in points] == pytest.approx([5, 20])


def test_truth_values_are_spelt_as_in_the_column_names(cli):
    pd.DataFrame({"x": range(30), "y": np.arange(30) > 9}).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--target", "y", *LINEAR)
    header, first, *_ = cli("predict", "model.schuss", "t.csv").out.splitlines()
    assert (header, first[:6]) == ("prediction,proba_False,proba_True", "False,")
    printed = cli("explain", "model.schuss", "t.csv", "--contributions").out
    cli("explain", "model.schuss", "t.csv", "--contributions", "--out", "c.csv")
    assert Path("c.csv").read_text() == printed


def test_a_model_that_never_finds_the_positive_class_says_so(cli):
    pd.DataFrame({"x": np.arange(200) % 7, "y": np.arange(200) % 10 == 0}).to_parquet("t.parquet")
    words = ("train", "t.parquet", "--target", "y", *LINEAR)
    assert "finds none of the rows of True" in cli(*words).out
    assert "finds none" in cli("evaluate", "model.schuss", "t.parquet").out
    assert "finds none" not in cli(*words, "--threshold", 0.01).out


def test_very_many_columns_are_summed_up(cli):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 120))).add_prefix("g")
    table.assign(same=1).to_parquet("t.parquet")
    lines = cli("train", "t.parquet", "--target", "g0", "--model", "ridge").out.splitlines()
    assert lines[2].split()[:3] == ["same", "left", "out:"]
    assert lines[101].startswith("  and 21 more, of which 21 are used")
