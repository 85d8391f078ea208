import pytest

from schuss import SchussError
from schuss import features as f


def test_specs_survive_the_file(every_kind):
    week = f.rolling("x", "sum", window="7d", time="t", by=["a", "b"], name="week")
    specs = [
        *every_kind,
        f.numeric(week, clip=(0, None)),
        f.threshold(week, below=1e-7),
        f.lag("x", 2, time="t"),
        f.ignore("u", "v"),
        f.numeric("own", name="own"),
        f.ratio("own", "x"),
    ]
    assert f.from_toml(f.to_toml(specs)) == tuple(specs)


@pytest.mark.parametrize("name", ['a "b"', "c:\\new", "x\n[[feature]]", "\x1b[31m\x7f", "größe 😀"])
def test_any_column_name_stays_text(name):
    text = f.to_toml(f.one_hot(name, levels=[name]))
    assert f.from_toml(text) == (f.one_hot(name, levels=[name]),)
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("learner", ["net", "linear"])
@pytest.mark.parametrize("automatic", [True, False])
def test_the_written_choices_give_the_same_features(
    fit, shop, every_kind, assert_same, tmp_path, learner, automatic
):
    data = shop(0) | {"id": list(range(120))}
    first = fit(data, [] if automatic else every_kind, learner=learner)
    path = tmp_path / "features.toml"
    path.write_text(first.encoder.to_toml(), encoding="utf-8-sig", newline="\r\n")
    assert_same(fit(data, path, learner=learner).encoded, first.encoded)
    assert "# left out: it looks like an id" in first.encoder.to_toml()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "The file is empty"),
        ("[[feature]]\nkind = numeric", "not valid TOML.*line 2"),
        ('[[features]]\nkind = "numeric"', r"\[\[feature\]\]; found 'features'"),
        ('[feature]\nkind = "numeric"', r"begin with the line \[\[feature\]\]"),
        ('[[feature]]\nof = "a"', "Feature 1: A feature needs a kind"),
        ('[[feature]]\nkind = "onehot"\nof = "a"', "Did you mean 'one_hot'"),
        ('[[feature]]\nkind = "numeric"\nof = "a"\ninpute = 0', "Did you mean 'impute'"),
        ('[[feature]]\nkind = "lag"\nof = "a"', "needs the option 'time'"),
        ('[[feature]]\nkind = "numeric"\nof = 2015', "in quotes"),
        ('[[feature]]\nkind = "hashed"\nof = "a"\nbuckets = "many"', "buckets must be a whole"),
    ],
)
def test_a_wrong_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    (tmp_path / "spec.toml").write_text(text)
    with pytest.raises(SchussError, match=f"spec.toml: .*{message}"):
        f.read_toml(tmp_path / "spec.toml")


def test_a_file_in_the_home_folder_is_found(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "spec.toml").write_text('[[feature]]\nkind = "ignore"\nof = "a"')
    assert f.read_toml("~/spec.toml") == (f.ignore("a"),)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SchussError, match=r"Cannot read the features file .*absent\.toml"):
        f.as_specs(tmp_path / "absent.toml")
