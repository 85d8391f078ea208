import collections
import itertools
import threading

import numpy as np
import pytest

from schuss import SchussError
from schuss.nn.data import blocks
from schuss.nn.data.dataset import Dataset

X = np.arange(69.0).reshape(23, 3)
Y = np.arange(23)


def arrays():
    return Dataset.from_tensor_slices((X, Y))


def generated():
    return Dataset.from_generator(lambda: zip(X, Y, strict=True))


@pytest.fixture(params=["arrays", "generator", "disk"])
def rows(request, tmp_path, monkeypatch):
    if request.param != "disk":
        return arrays() if request.param == "arrays" else generated()
    monkeypatch.setattr(blocks, "RESIDENT_BYTES", 100)
    monkeypatch.setattr(blocks, "PIECE_BYTES", 200)
    np.save(tmp_path / "x.npy", X)
    return Dataset.from_tensor_slices((np.load(tmp_path / "x.npy", mmap_mode="r"), Y))


def labels(dataset):
    return [y.tolist() for _, y in dataset]


def engine_batches(dataset, seed=0):
    """The labels of each batch, cut from the chunks as the training loop cuts them."""
    for x, y, _, order, size in dataset.chunks(seed):
        visited = np.arange(len(y)) if order is None else order
        assert visited.dtype == np.int64
        np.testing.assert_array_equal(x[visited], X[y[visited]])
        yield from (y[visited[i : i + size]].tolist() for i in range(0, len(visited), size))


def test_random_pipelines_agree_with_plain_lists(rows):
    rng = np.random.default_rng(0)
    for _ in range(150):
        dataset, expected = rows, Y.tolist()
        stages = rng.choice(["take", "skip", "repeat", "prefetch", "cache", "map"], 4).tolist()
        stages.insert(rng.integers(5), "batch")
        for stage in stages:
            n = int(rng.integers(1, 12))
            if stage == "batch":
                drop = bool(rng.integers(2))
                dataset = dataset.batch(n, drop_remainder=drop)
                expected = [expected[i : i + n] for i in range(0, len(expected), n)]
                expected = [batch for batch in expected if len(batch) == n or not drop]
            elif stage == "take":
                dataset, expected = dataset.take(2 * n), expected[: 2 * n]
            elif stage == "skip":
                dataset, expected = dataset.skip(n // 3), expected[n // 3 :]
            elif stage == "repeat":
                dataset, expected = dataset.repeat(n % 4), expected * (n % 4)
            elif stage == "map":
                dataset = dataset.map(lambda x, y: (x * 1, y))
            else:
                dataset = getattr(dataset, stage)()
        assert labels(dataset) == expected, stages
        assert list(engine_batches(dataset)) == expected, stages
        assert dataset.steps in (None, len(expected)), stages


@pytest.mark.parametrize("buffer", [2, 5, 1000])
def test_shuffle_visits_each_row_once_in_an_order_set_by_the_seed(rows, buffer):
    dataset = rows.shuffle(buffer).batch(4)
    first = list(engine_batches(dataset, 1))
    assert sorted(itertools.chain(*first)) == Y.tolist()
    assert [len(batch) for batch in first] == [4, 4, 4, 4, 4, 3]
    assert first == list(engine_batches(dataset, 1))
    assert first != list(engine_batches(dataset, 2))
    assert labels(dataset) != labels(dataset)


def test_every_order_is_equally_likely():
    dataset = Dataset.from_tensor_slices(np.arange(3)).shuffle(3).batch(3).repeat(3000)
    counts = collections.Counter(map(tuple, dataset))
    assert list(counts.values()) == pytest.approx([500] * 6, abs=70)


def test_shuffling_batches_keeps_them_whole(rows):
    in_turn = labels(rows.batch(4))
    mixed = labels(rows.batch(4).shuffle(100))
    assert mixed != in_turn
    assert sorted(mixed) == in_turn


def test_a_small_buffer_still_mixes_sorted_arrays():
    first = next(iter(Dataset.from_tensor_slices(np.arange(10_000)).shuffle(10).batch(100)))
    assert 3_000 < first.mean() < 7_000


def test_a_split_after_shuffling_cannot_leak():
    with pytest.raises(SchussError, match="reshuffle_each_iteration=False"):
        arrays().shuffle(23).skip(5)
    mixed = arrays().shuffle(23, seed=3, reshuffle_each_iteration=False)
    assert sorted(labels(mixed.take(5)) + labels(mixed.skip(5))) == Y.tolist()


def test_arrays_reach_the_engine_in_one_chunk_without_a_copy():
    (chunk,) = arrays().shuffle(10).batch(4).prefetch(2).chunks(0)
    assert chunk.x is X


def test_endless_sources_are_read_only_as_far_as_needed():
    def forever():
        for i in itertools.count():
            yield X[i % 23], i % 23

    assert len(labels(Dataset.from_generator(forever).shuffle(7).batch(4).take(9))) == 9
    repeated = arrays().batch(20).repeat()
    assert (repeated.endless, repeated.steps, repeated.take(3).steps) == (True, None, 3)
    assert [len(batch) for batch in labels(repeated.take(3))] == [20, 3, 20]
    assert labels(Dataset.from_generator(lambda: iter(())).repeat()) == []


def test_a_generator_of_batches_needs_no_batch_call_and_may_reuse_its_buffer():
    def batches():
        x = np.empty((5, 3))
        for start, stop in [(0, 5), (5, 10), (10, 15), (15, 17), (17, 19), (19, 21), (21, 23)]:
            x[: stop - start] = X[start:stop]
            yield x[: stop - start], Y[start:stop]

    dataset = Dataset.from_generator(batches())
    assert (dataset.batch_size, generated().batch_size) == (5, None)
    assert [len(batch) for batch in engine_batches(dataset)] == [5, 5, 5, 2, 2, 2, 2]


def test_dicts_of_columns_and_weights():
    dataset = Dataset.from_tensor_slices(({"a": [1, 2, 3], "b": [4.0, 5, 6]}, [0, 1, 0], [1, 1, 2]))
    summed = dataset.map(lambda row, y, w: (row["a"] + row["b"], y, w)).batch(3)
    (chunk,) = summed.chunks(0)
    assert (chunk.x.tolist(), chunk.weight.tolist()) == ([5, 7, 9], [1, 1, 2])
    assert next(iter(dataset))[0] == {"a": 1, "b": 4}


OFFSETS = np.array([1.0, 2.0, 3.0])


def halved_in_place(x, y):
    x /= 2
    return x, y


def guarded(x, y):
    try:
        return x - x.min(), y
    except Exception:
        return x, y


@pytest.mark.parametrize("batch", [None, 3, 4])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x.astype("float32") / 255, y),
        lambda x, y: (np.log1p(x) - OFFSETS, y > 3),
        lambda x, y: (x / x.max(), y),
        lambda x, y: (x - np.mean(x, axis=0), y),
        lambda x, y: (x[::-1], y),
        lambda x, y: (x[..., :2], y),
        lambda x, y: (x.reshape(-1, 1, 3), y) if np.ndim(y) else (x.reshape(1, 3), y),
        lambda x, y: (x * len(x), np.eye(23)[y]),
        lambda x, y: (x * y if np.ndim(y) == 0 else x * y[:, None], y),
        lambda x, y: (x if np.sum(y) < 22 else -x, y),
        halved_in_place,
        guarded,
    ],
)
def test_map_equals_calling_the_function_on_each_element(rows, function, batch):
    source = rows.shuffle(9, reshuffle_each_iteration=False)
    source = source.batch(batch) if batch else source
    expected = [function(*element) for element in source]
    mapped = source.map(function)
    for _ in range(2):
        for got, wanted in zip(mapped, expected, strict=True):
            for part, wanted_part in zip(got, wanted, strict=True):
                np.testing.assert_array_equal(part, wanted_part, strict=True)
    assert X[1, 0] == 3


def test_a_random_map_draws_anew_for_each_row_and_pass():
    rng = np.random.default_rng(0)
    for noisy in (
        lambda x, y: (x, y + rng.normal()),
        lambda x, y: (x, y + np.random.default_rng().normal()),
    ):
        dataset = arrays().map(noisy)
        noise = np.array([labels(dataset), labels(dataset)]) - Y
        assert len(np.unique(noise.round(9))) == noise.size


def test_an_elementwise_map_of_arrays_is_computed_once():
    dataset = arrays().shuffle(9).batch(4).map(lambda x, y: (x / 255, y))
    (first,), (second,) = (dataset.chunks(seed) for seed in (0, 1))
    assert first.x is second.x


def test_prefetch_passes_errors_on_and_leaves_no_thread():
    def failing():
        yield from zip(X, Y, strict=True)
        raise KeyError("gone")

    threads = threading.active_count()
    with pytest.raises(KeyError, match="gone"):
        labels(Dataset.from_generator(failing).batch(2).prefetch(1))
    assert len(labels(generated().batch(2).prefetch(1).take(2))) == 2
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Dataset.from_tensor_slices((X, Y[:5])), r"\(23, 3\), \(5,\)"),
        (lambda: Dataset.from_tensor_slices([X, Y]), "tuple"),
        (lambda: arrays().batch(0), "batch_size"),
        (lambda: arrays().batch(2).batch(2), "already"),
        (lambda: arrays().shuffle(2.5), "buffer_size"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(SchussError, match=message):
        build()


def test_ragged_rows_are_named():
    ragged = Dataset.from_generator(lambda: (np.zeros(n) for n in range(1, 9)))
    with pytest.raises(SchussError, match="same structure and shape"):
        list(ragged.batch(4))
