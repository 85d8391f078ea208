import csv
import sys

import numpy as np
import pytest

import schuss
from schuss import SchussError, nn
from schuss.nn import callbacks

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 6))
Y = (X[:, 0] + RNG.normal(size=100) > 0).astype(int)


def network():
    layers = [nn.Dense(32, "relu"), nn.Dropout(0.2), nn.Dense(1, "sigmoid")]
    model = nn.Sequential([nn.Input((6,)), *layers], seed=0)
    model.compile(nn.optimizers.Adam(0.03), "binary_crossentropy", metrics=["AUC"])
    return model


def fit(*given, model=None, **options):
    options = {"epochs": 3, "validation_data": (X[70:], Y[70:]), "verbose": 0} | options
    model = model or network()
    return model, model.fit(X[:70], Y[:70], callbacks=list(given), **options).history


def same_weights(one, other):
    pairs = zip(one.get_weights(), other.get_weights(), strict=True)
    return all(np.array_equal(*pair) for pair in pairs)


def test_hooks_come_in_the_order_of_keras():
    calls = []
    hooks = ["train_begin", "epoch_begin", "train_batch_begin", "train_batch_end"]
    hooks += ["test_begin", "test_end", "epoch_end", "train_end"]
    noting = {f"on_{hook}": lambda *_, hook=hook: calls.append(hook) for hook in hooks}
    fit(callbacks.LambdaCallback(**noting), epochs=1)
    assert calls == [*hooks[:2], *hooks[2:4] * 3, *hooks[4:]]


def test_watching_each_batch_does_not_change_the_result():
    class Watcher(callbacks.Callback):
        def __init__(self):
            self.losses = []

        def on_batch_end(self, batch, logs=None):
            self.losses.append(logs["loss"])

    watcher = Watcher()
    assert (watcher.wants_batches, callbacks.EarlyStopping().wants_batches) == (True, False)
    model, history = fit(watcher)
    assert same_weights(model, fit()[0])
    assert watcher.losses[2::3] == pytest.approx(history["loss"])


@pytest.mark.parametrize(("monitor", "best_of"), [("val_loss", np.argmin), ("val_AUC", np.argmax)])
def test_early_stopping_and_checkpoints_keep_the_best_epoch(monitor, best_of, tmp_path):
    path = tmp_path / "new folder" / "best.schuss"
    model, history = fit(
        callbacks.EarlyStopping(monitor, patience=4, restore_best_weights=True),
        callbacks.ModelCheckpoint(path, monitor, save_best_only=True),
        epochs=200,
    )
    best = best_of(history[monitor])
    assert len(history[monitor]) == best + 5
    assert same_weights(model, fit(epochs=best + 1)[0])
    assert same_weights(model, schuss.load(path))


def test_checkpoint_names_take_the_epoch_and_scores(tmp_path):
    _, history = fit(callbacks.ModelCheckpoint(tmp_path / "{epoch:02d}-{val_loss:.3f}"))
    expected = [f"0{n + 1}-{loss:.3f}" for n, loss in enumerate(history["val_loss"])]
    assert sorted(path.name for path in tmp_path.iterdir()) == expected


def test_checkpoints_by_steps(tmp_path):
    fit(callbacks.ModelCheckpoint(tmp_path / "{epoch}-{batch}", save_freq=4))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["2-1", "3-2"]


def interrupt_at(stop):
    def interrupt(epoch, logs):
        if epoch == stop:
            raise KeyboardInterrupt

    return callbacks.LambdaCallback(on_epoch_begin=interrupt)


def test_a_backup_resumes_to_the_same_bits(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit(callbacks.BackupAndRestore(tmp_path), interrupt_at(2), epochs=5)
    resumed, history = fit(callbacks.BackupAndRestore(tmp_path), epochs=5)
    assert len(history["loss"]) == 3
    assert same_weights(resumed, fit(epochs=5)[0])
    assert not list(tmp_path.iterdir())


def test_a_tilde_is_the_home_folder_for_reading_as_for_writing(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def savers():
        log = callbacks.CSVLogger("~/log.csv", append=True)
        return callbacks.BackupAndRestore("~/a"), callbacks.ModelCheckpoint("~/b/net.schuss"), log

    with pytest.raises(KeyboardInterrupt):
        fit(*savers(), interrupt_at(2))
    model, history = fit(*savers())
    assert len(history["loss"]) == 1
    assert len((tmp_path / "home/log.csv").read_text().splitlines()) == 1 + 3
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    with pytest.raises(SchussError, match="exists already"):
        model.save("~/b/net.schuss", overwrite=False)


def test_the_csv_log_appends_and_gains_columns(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("something older")
    model, first = fit(callbacks.CSVLogger(path), epochs=2, validation_freq=2)
    path.write_text(path.read_text().rstrip())  # as an editor may leave it
    _, second = fit(callbacks.CSVLogger(path, append=True), model=model, initial_epoch=2)
    with path.open() as file:
        rows = list(csv.DictReader(file))
    assert [row["epoch"] for row in rows] == ["0", "1", "2"]
    assert [float(row["loss"]) for row in rows] == first["loss"] + second["loss"]
    assert [row["val_AUC"] for row in rows] == ["", *map(str, first["val_AUC"] + second["val_AUC"])]


def test_the_csv_log_does_not_append_to_another_kind_of_file(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(SchussError, match="not a training log"):
        fit(callbacks.CSVLogger(path, append=True))
    assert path.read_text() == "a,b\n1,2\n"


def test_tensorboard_reads_back_scores_and_histograms(tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    model, history = fit(callbacks.TensorBoard(tmp_path, histogram_freq=2))
    train, validation = (
        reading.EventAccumulator(str(tmp_path / run), {"histograms": 0}).Reload()
        for run in ("train", "validation")
    )
    assert [event.value for event in train.Scalars("epoch_loss")] == pytest.approx(history["loss"])
    assert [e.value for e in validation.Scalars("epoch_AUC")] == pytest.approx(history["val_AUC"])
    for name, weights in model.named_weights().items():
        first, last = train.Histograms(f"{name}/histogram")
        assert (first.step, last.step, last.histogram_value.num) == (0, 2, weights.size)
        assert last.histogram_value.max == pytest.approx(weights.max())


def test_tensorboard_says_how_to_install_itself(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(SchussError, match="pip install"):
        fit(callbacks.TensorBoard(tmp_path))


def test_progress_is_a_line_an_epoch_on_standard_error(capsys):
    _, history = fit(verbose=1)
    printed = capsys.readouterr()
    lines = [line for line in printed.err.splitlines() if line.startswith("Epoch")]
    assert (printed.out, len(lines)) == ("", 3)
    assert lines[2].startswith("Epoch 3/3")
    assert f"val_loss: {history['val_loss'][2]:.4f}" in lines[2]


def test_epochs_without_validation_are_passed_over():
    _, history = fit(callbacks.EarlyStopping(min_delta=9, patience=1), validation_freq=2, epochs=9)
    assert (len(history["loss"]), len(history["val_loss"])) == (4, 2)


@pytest.mark.parametrize(
    ("callback", "options", "message"),
    [
        (callbacks.EarlyStopping("val_auc"), {}, "Did you mean 'val_AUC'"),
        (callbacks.ReduceLROnPlateau(), {"validation_data": None}, "validation_split"),
        (callbacks.ModelCheckpoint("{accuracy}"), {}, "It can use"),
        (callbacks.EarlyStopping, {}, "instances"),
    ],
)
def test_mistakes_are_named(callback, options, message):
    with pytest.raises(SchussError, match=message):
        fit(callback, **options)
