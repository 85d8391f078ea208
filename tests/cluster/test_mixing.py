"""Shuffling across partitions and the plan of rounds, in this process."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from schuss.encoded import Encoded, SparseRows
from schuss.executors import IN_PROCESS
from schuss.nn.tabular import averaging, mixing


def numbered(start, stop):
    """Rows that hold their own number in every field."""
    rows = np.arange(start, stop)
    sparse = SparseRows(np.arange(len(rows) + 1), np.zeros(len(rows), np.int32), rows * 1.0, 1)
    encoded = Encoded(rows[:, None] * 1.0, rows[:, None].astype(np.int32), (1,), sparse)
    return encoded, rows * 1.0, rows + 1.0


@pytest.mark.parametrize("seed", range(6))
def test_every_block_is_a_random_sample_and_no_row_is_lost(monkeypatch, seed):
    rng, total = np.random.default_rng(seed), 6000
    monkeypatch.setattr(mixing, "MOST_SOURCES", int(rng.integers(2, 6)))  # so, several stages
    monkeypatch.setattr(mixing, "BLOCK_BYTES", rng.uniform(10_000, 50_000))
    cuts = [100, 100, *np.sort(rng.integers(100, total, rng.integers(1, 40))), total]
    bulk = SimpleNamespace(rows=total - 100, parts=[*map(numbered, cuts, cuts[1:])])
    kept = [np.arange(10, 100), np.arange(90)]
    blocks = mixing.mixed_blocks(IN_PROCESS, numbered(0, 100), kept, bulk, lambda *two: two, seed)

    whole = mixing.MixedBlock.concatenate(blocks)
    assert sorted(whole.target) == list(range(total))
    fields = whole.encoded.dense, whole.encoded.codes, whole.encoded.sparse.values, whole.weight - 1
    for field in fields:
        np.testing.assert_array_equal(field.ravel(), whole.target)
    held = [sorted(whole.target[~column]) for column in whole.is_for_training.T]
    assert held == [list(range(10)), list(range(90, 100))]
    # In a block, and in its first half, rows come evenly from every quarter of the table.
    halves = [half for block in blocks for half in np.array_split(block.target, 2)]
    counts = np.array([np.histogram(half, 4, (0, total))[0] for half in halves])
    assert len(blocks) > 4
    assert stats.chisquare(counts.ravel()).pvalue > 1e-3


def test_the_copies_together_make_one_pass_before_any_piece_is_seen_again():
    plan = averaging.RoundPlan.of(steps=36_000, copies=4, batch_size=100, block_rows=90_000)
    assert (plan.copies * plan.rounds * plan.steps, plan.steps) == (36_000, 300)
    visits = averaging.Rounds(range(40), plan, split=0, seed=[0]).visits
    seen = Counter((block, turn.piece) for own in visits for block, turn in own)
    assert (len(seen), set(seen.values())) == (40 * plan.pieces, {1})
