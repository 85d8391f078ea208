import os
import pickle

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
        np.array(2.5),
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


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_replacing_a_file_keeps_its_links_and_permissions(saved):
    saved.chmod(0o600)
    link = saved.with_name("latest")
    link.symlink_to(saved)
    storage.save(link, "tree", 3)
    assert storage.load(saved, BUILDERS) == 3
    assert saved.stat().st_mode & 0o777 == 0o600


def test_unwritable_paths_are_refused_early(saved):
    with pytest.raises(SchussError, match="folder does not exist"):
        storage.check_writable(saved.parent / "absent" / "m")
    with pytest.raises(SchussError, match="is a folder"):
        storage.check_writable(saved.parent)
    with pytest.raises(SchussError, match="also an input"):
        storage.check_writable(saved.parent / "." / saved.name, [saved])
    storage.check_writable(saved)
    assert list(saved.parent.iterdir()) == [saved]
