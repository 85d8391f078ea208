import json
import math
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from schuss import SchussError, storage

BUILDERS = {"tree": lambda state: state}


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.schuss"
    storage.save(path, "tree", {"name": "é", "weights": np.arange(6.0).reshape(2, 3)})
    return path


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(10, dtype=np.int32)[::-3],
        np.zeros((0, 3), np.float32),
        np.array([True, False]),
        np.array([2**64 - 1], np.uint64),
    ],
)
def test_arrays_come_back_as_they_were(tmp_path, array):
    storage.save(tmp_path / "m", "tree", {"a": [{"b": array}, np.float32(0.5), None]})
    holder, *others = storage.load(tmp_path / "m", BUILDERS)["a"]
    np.testing.assert_array_equal(holder["b"], array, strict=True)
    assert holder["b"].flags.writeable
    assert others == [0.5, None]


def test_other_programs_find_strict_json_and_a_pointer_to_each_tensor(tmp_path):
    state = {"a/b": [{"~1": np.ones(2)}], "scores": {"auc": math.nan, "top": np.array(-np.inf)}}
    storage.save(tmp_path / "m", "tree", state | {"mean": np.array(2.5)})
    with safetensors.safe_open(tmp_path / "m", "numpy") as file:
        assert file.keys() == ["/a~1b/0/~01", "/scores/auc", "/scores/top"]
        content = file.metadata()["schuss"].split(" ", 2)[2]
    assert json.loads(content, parse_constant=pytest.fail)["state"]["mean"] == 2.5
    loaded = storage.load(tmp_path / "m", BUILDERS)
    assert loaded["a/b"][0]["~1"].tolist() == [1, 1]
    assert repr(loaded["scores"]) == "{'auc': nan, 'top': -inf}"


def test_more_text_than_safetensors_reads_is_refused_when_saving(saved):
    with pytest.raises(SchussError, match="100 MB of text"):
        storage.save(saved, "tree", {"levels": ["x" * 100_000_000]})
    assert storage.load(saved, BUILDERS)["name"] == "é"


def test_equal_states_are_equal_files(saved):
    again = saved.with_name("again")
    storage.save(again, "tree", storage.load(saved, BUILDERS))
    assert again.read_bytes() == saved.read_bytes()


def test_any_flipped_byte_or_cut_is_refused(saved):
    whole = saved.read_bytes()
    for at in range(len(whole)):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            saved.write_bytes(broken)
            with pytest.raises(SchussError):
                storage.load(saved, BUILDERS)


@pytest.mark.parametrize(
    "content", [b"a,b\n1,2\n", pickle.dumps({"a": 1}), safetensors.numpy.save({"w": np.ones(2)})]
)
def test_a_foreign_file_is_refused(saved, content):
    saved.write_bytes(content)
    with pytest.raises(SchussError, match="not a Schuss model"):
        storage.load(saved, BUILDERS)


def test_a_newer_file_names_both_versions(saved, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", 7)
        storage.save(saved, "tree", {})
    with pytest.raises(SchussError, match=r"version 7.*version 1"):
        storage.load(saved, BUILDERS)


def test_a_missing_part_or_another_kind_is_named(saved):
    with pytest.raises(SchussError, match=r"inconsistent.*lacks 'bias'"):
        storage.load(saved, {"tree": lambda state: state["bias"]})
    with pytest.raises(SchussError, match="holds a 'tree', not a 'shrub'"):
        storage.load(saved, {"shrub": dict})


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), storage.atomic_write(saved) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_process_that_dies_while_writing_leaves_the_old_file(saved):
    before = saved.read_bytes()
    code = """import os, sys, schuss.storage
with schuss.storage.atomic_write(sys.argv[1]) as temporary:
    temporary.write_text("half")
    os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", code, saved], check=False).returncode == 9
    assert saved.read_bytes() == before
    assert [path.read_text() for path in saved.parent.glob(".model.schuss.*.tmp")] == ["half"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_replacing_a_file_keeps_its_links_owner_and_permissions(saved):
    saved.chmod(0o640)
    os.chown(saved, *((4321, 4321) if os.getuid() == 0 else (-1, max(os.getgroups(), default=-1))))
    before = saved.stat()
    link = saved.with_name("latest")
    link.symlink_to(saved)
    storage.save(link, "tree", 3)
    assert storage.load(saved, BUILDERS) == 3
    for part in ("st_mode", "st_uid", "st_gid"):
        assert getattr(saved.stat(), part) == getattr(before, part)


def test_unwritable_paths_are_refused_early(saved):
    with pytest.raises(SchussError, match="folder does not exist"):
        storage.check_writable(saved.parent / "absent" / "m")
    with pytest.raises(SchussError, match="is a folder"):
        storage.check_writable(saved.parent)
    with pytest.raises(SchussError, match="also an input"):
        storage.check_writable(saved.parent / "." / saved.name, [saved])
    storage.check_writable(saved)
    assert list(saved.parent.iterdir()) == [saved]


def test_a_name_that_is_too_long_is_refused_plainly(tmp_path):
    with pytest.raises(SchussError, match="Cannot write"):
        storage.save(tmp_path / ("x" * 300), "thing", {})
    assert not list(tmp_path.iterdir())
