"""Compiling once, and the code paths of other CPUs. Each needs processes of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import schuss
from schuss.engine import host
from schuss.threads import run_in_threads

# Trains a network, and prints how many functions Numba compiled on the way.
TRAIN = """
import numpy as np
from numba.core import event
from schuss import nn

with event.install_recorder("numba:compile") as compiled:
    net = nn.Sequential([{layers}, nn.Dense(1)], seed=0, threads=2)
    net.compile({optimizer!r}, "huber")
    net.fit(np.ones((900, 40)), np.ones(900), verbose=0)
print(len(compiled.buffer))
"""
GRADIENT_TESTS = str(Path(__file__).with_name("test_gradients.py"))


def python(code, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_the_engine_compiles_once_for_all_networks_and_again_after_a_change(tmp_path):
    installed, cache = tmp_path / "site" / "schuss", tmp_path / "cache"
    shutil.copytree(Path(schuss.__file__).parent, installed)
    sources = files_in(installed)
    place = {
        "PYTHONPATH": installed.parent,
        "SCHUSS_CACHE_DIR": cache,
        "PYTHONDONTWRITEBYTECODE": 1,
    }

    code = TRAIN.format(layers="nn.Dense(3)", optimizer="sgd")
    for first in run_in_threads(lambda _: python(code, **place), range(2), 2):  # racing to fill it
        assert first.stderr.count("Compiling") == 1
        assert int(first.stdout) > 0
    assert files_in(installed) == sources  # so a read-only installation works

    layers = "nn.Embedding(2, 9), nn.Flatten(), nn.BatchNormalization(), nn.Dense(300, 'gelu')"
    other = TRAIN.format(layers=layers, optimizer="adam")
    second = python(other, **place)
    assert (second.stdout.strip(), second.stderr) == ("0", "")

    damaged = next(cache.rglob("*multiply_add*"))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert int(python(other, **place).stdout) > 0

    is_cached = "from schuss.engine.operations import products; print(products.learn.is_cached())"
    assert python(is_cached, **place).stdout.strip() == "True"
    with (installed / "engine" / "updates.py").open("a") as rules:
        rules.write("# changed\n")
    assert python(is_cached, **place).stdout.strip() == "False"


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    code = """
from schuss.engine import operations, team
from schuss.engine.operations import answers
operations.Operation.everything[:] = []  # The two kernels of `team` show as much, in less time.
operations.compile_everything()
print(len(team.lead.signatures))
"""
    result = python(code, SCHUSS_CACHE_DIR=tmp_path / "file" / "cache")
    assert result.stdout.strip() == "1"
    assert "cache cannot be written. Set SCHUSS_CACHE_DIR" in result.stderr


@pytest.mark.skipif("+avx2" not in host.FEATURES, reason="needs a CPU that runs AVX2")
def test_gradients_on_the_avx2_code_path():
    code = f"""
import pytest
from schuss.engine import host
assert host.TILE_LINES == 1 and host.CPU == "haswell"
raise SystemExit(pytest.main(["-q", "-n0", {GRADIENT_TESTS!r}]))
"""
    python(code, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2,+fma,+bmi,+bmi2,+popcnt")


@pytest.mark.skipif(host.PAIRS_ROWS, reason="this CPU uses those tiles anyway")
def test_gradients_with_the_tiles_of_avx512(tmp_path):
    code = f"""
import pytest
from schuss.engine import host
host.TILE_LINES, host.PAIRS_ROWS = 4, True
raise SystemExit(pytest.main(["-q", "-n0", {GRADIENT_TESTS!r}]))
"""
    python(code, SCHUSS_CACHE_DIR=tmp_path)
