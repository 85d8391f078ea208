import subprocess
import sys

import numpy as np
import pytest

import schuss
from schuss import nn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 9)).astype(np.float32)
Y = X[:, :3].argmax(axis=1)
ROWS = nn.Dataset.from_tensor_slices((X, Y))
STREAM = nn.Dataset.from_generator(lambda: zip(X, Y, strict=True))

OPTIMIZERS = {
    "nesterov": lambda: nn.optimizers.SGD(momentum=0.9, nesterov=True),
    "adagrad": nn.optimizers.Adagrad,
    "adadelta": nn.optimizers.Adadelta,
    "rmsprop": lambda: nn.optimizers.RMSprop(momentum=0.5),
    "adam": nn.optimizers.Adam,
    "scheduled": lambda: nn.optimizers.AdamW(nn.schedules.CosineDecay(0.01, 40), clipnorm=0.5),
    "averaged": lambda: nn.optimizers.Adam(use_ema=True),
}
FEEDS = {
    "arrays": {"x": X, "y": Y, "batch_size": 16, "validation_split": 0.2},
    "dataset": {"x": ROWS.shuffle(50).batch(16)},
    "generator": {"x": STREAM.shuffle(20).batch(16).prefetch(1)},
    "endless": {"x": ROWS.shuffle(50).batch(16).repeat(), "steps_per_epoch": 7},
    "part of a pass": {"x": X, "y": Y, "batch_size": 16, "steps_per_epoch": 4},
}


def network(optimizer="adam"):
    hidden = [nn.Dense(21), nn.BatchNormalization(), nn.ReLU(), nn.Dropout(0.3)]
    model = nn.Sequential([*hidden, nn.Dense(3, "softmax")], seed=4)
    model.compile(OPTIMIZERS[optimizer](), "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def bits(model):
    return b"".join(weights.tobytes() for weights in model.get_weights())


@pytest.mark.parametrize(
    ("optimizer", "feed"),
    [*((name, "arrays") for name in OPTIMIZERS), *(("adam", name) for name in list(FEEDS)[1:])],
)
def test_a_checkpoint_resumes_to_the_same_bits(optimizer, feed, tmp_path):
    whole, options = network(optimizer), FEEDS[feed] | {"epochs": 5, "verbose": 0}
    saving = nn.callbacks.ModelCheckpoint(tmp_path / "{epoch}")
    history = whole.fit(callbacks=[saving], **options).history

    resumed = schuss.load(tmp_path / "2")
    rest = resumed.fit(initial_epoch=resumed.epochs_done, **options).history
    assert bits(resumed) == bits(whole)
    assert rest == {name: values[2:] for name, values in history.items()}


def test_a_checkpoint_resumes_in_another_process_on_other_threads(tmp_path):
    whole = network()
    saving = nn.callbacks.ModelCheckpoint(tmp_path / "{epoch}")
    whole.fit(X, Y, epochs=4, verbose=0, callbacks=[saving])
    np.savez(tmp_path / "rows.npz", x=X, y=Y)
    program = (
        "import numpy, schuss; net = schuss.load('2'); net.threads = 3;"
        "net.fit(**numpy.load('rows.npz'), epochs=4, initial_epoch=2); net.save('resumed')"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert bits(schuss.load(tmp_path / "resumed")) == bits(whole)


def test_a_schedule_of_ones_own_is_asked_for_on_resuming(tmp_path):
    class Harmonic(nn.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.1 / (1 + step)

    whole = network()
    whole.optimizer.learning_rate = Harmonic()
    whole.fit(X, Y, epochs=2, callbacks=[nn.callbacks.ModelCheckpoint(tmp_path / "{epoch}")])
    resumed = schuss.load(tmp_path / "1")
    with pytest.raises(schuss.SchussError, match="schedule of your own"):
        resumed.fit(X, Y, epochs=2, initial_epoch=1)
    resumed.optimizer.learning_rate = Harmonic()
    resumed.fit(X, Y, epochs=2, initial_epoch=1)
    assert bits(resumed) == bits(whole)


def test_the_moving_average_is_the_same_however_the_steps_are_taken():
    fitted, watched, stepped = (network("averaged") for _ in range(3))
    options, seen = {"shuffle": False, "steps_per_epoch": 3, "verbose": 0}, []
    watcher = nn.callbacks.LambdaCallback(on_batch_end=lambda *_: seen.append(bits(watched)))
    fitted.fit(X, Y, len(X), **options)
    watched.fit(X, Y, len(X), callbacks=[watcher], **options)
    for after_step in seen:
        stepped.train_on_batch(X, Y)
        assert bits(stepped) == after_step
    assert bits(fitted) == bits(stepped)


def test_fitting_again_continues():
    whole, halves = network(), network()
    whole.fit(X, Y, epochs=4, verbose=0)
    for _ in range(2):
        halves.fit(X, Y, epochs=2, verbose=0)
    assert bits(halves) == bits(whole)


@pytest.mark.parametrize(
    "source",
    [
        ROWS.batch(16),
        STREAM.batch(16),
        nn.Dataset.from_tensor_slices(({f"c{n}": X[:, n] for n in range(9)}, Y)).batch(16),
        nn.Dataset.from_generator(lambda: ((X[n:][:16], Y[n:][:16]) for n in range(0, 150, 16))),
    ],
)
def test_a_dataset_trains_as_its_arrays_do(source):
    from_arrays, from_dataset = network(), network()
    expected = from_arrays.fit(X, Y, 16, epochs=2, shuffle=False, verbose=0).history
    history = from_dataset.fit(source, epochs=2, verbose=0).history
    assert bits(from_dataset) == bits(from_arrays)
    assert history == {name: pytest.approx(values) for name, values in expected.items()}


def steering(folder):
    """The checkpoints come first, and must still hold what the others decide in that epoch."""
    return [
        nn.callbacks.ModelCheckpoint(folder / "{epoch}"),
        nn.callbacks.ModelCheckpoint(folder / "best", save_best_only=True),
        nn.callbacks.ReduceLROnPlateau(factor=0.8, patience=2, cooldown=2, min_delta=0.01),
        nn.callbacks.EarlyStopping(patience=6, restore_best_weights=True),
    ]


NOISE = FEEDS["arrays"] | {"y": RNG.permutation(Y), "epochs": 40, "verbose": 0}


def test_callbacks_go_on_where_they_were(tmp_path):
    whole = network()
    whole.optimizer.learning_rate = 0.02
    history = whole.fit(callbacks=steering(tmp_path), **NOISE).history
    best = int(np.argmin(history["val_loss"])) + 1
    assert best < whole.epochs_done < 40
    assert len(set(history["learning_rate"])) > 1
    for epoch in range(1, whole.epochs_done + 1):
        resumed, folder = schuss.load(tmp_path / str(epoch)), tmp_path / f"from {epoch}"
        rest = resumed.fit(callbacks=steering(folder), initial_epoch=epoch, **NOISE).history
        assert bits(resumed) == bits(whole)
        assert rest.get("learning_rate", []) == history["learning_rate"][epoch:]
        assert (folder / "best").exists() == (epoch < best)


def test_a_backup_brings_the_callbacks_back_too(tmp_path):
    def run(model, crash_at=None):
        def crash(epoch, logs):
            if epoch == crash_at:
                raise KeyboardInterrupt

        backup = nn.callbacks.BackupAndRestore(tmp_path)
        callbacks = [
            backup,
            *steering(tmp_path)[2:],
            nn.callbacks.LambdaCallback(on_epoch_begin=crash),
        ]
        model.fit(callbacks=callbacks, **NOISE)
        return model

    whole = run(network())
    with pytest.raises(KeyboardInterrupt):
        run(network(), crash_at=whole.epochs_done - 2)
    with pytest.raises(schuss.SchussError, match="state of Adam"):
        run(network("adagrad"))
    resumed = run(network())
    assert (bits(resumed), resumed.history.epoch) == (bits(whole), whole.history.epoch[-2:])


def test_each_of_a_generators_batches_is_one_step_whatever_its_size():
    cuts = [slice(0, 3), slice(3, 43), slice(43, 83), slice(83, 150)]
    fitted, stepped = network(), network()
    fitted.fit(((X[cut], Y[cut]) for cut in cuts), verbose=0)
    for cut in cuts:
        stepped.train_on_batch(X[cut], Y[cut])
    assert (bits(fitted), fitted.optimizer.iterations) == (bits(stepped), 4)


def test_a_large_file_trains_alike_whether_it_is_read_in_place_or_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(nn.data.blocks, "RESIDENT_BYTES", 2000)
    monkeypatch.setattr(nn.data.blocks, "PIECE_BYTES", 1500)
    results = []
    for dtype, is_in_place in (("<f4", True), (">f4", False)):
        np.save(tmp_path / f"{is_in_place}.npy", X.astype(dtype))
        x = np.load(tmp_path / f"{is_in_place}.npy", mmap_mode="r")
        rows, model = nn.Dataset.from_tensor_slices((x, Y)).shuffle(20).batch(16), network()
        assert (next(rows.chunks(0)).x is x) == is_in_place
        model.fit(rows, epochs=2, verbose=0)
        results.append(bits(model))
    assert results[0] == results[1]
