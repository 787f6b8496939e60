import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.formats import LFS_POINTER, file_of, reported
from runlake.transforms.formats.arrays import read_npy, read_npz, read_zip_members

RESULTS = np.arange(6.0).reshape(2, 3)


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "array", [RESULTS, np.asfortranarray(RESULTS), RESULTS.astype(">i4"), np.zeros((0, 5)), np.array(True)]
)
def test_an_array_is_read_as_saved(array):
    read = read_npy(file_of(saved(np.save, array)))
    assert (read.shape, read.tolist()) == (array.shape, array.tolist())


def test_a_pickle_is_refused_and_its_neighbours_load():
    file = file_of(saved(np.savez_compressed, results=RESULTS, ragged=np.array([[1], [2, 3]], dtype=object)))
    assert {name: array.tolist() for name, array in read_npz(file).items()} == {"results": RESULTS.tolist()}
    assert reported(file) == [("pickle", None)]


@pytest.mark.parametrize(("read", "save"), [(read_npy, np.save), (read_npz, np.savez)])
def test_every_cut_waits(read, save):
    data = saved(save, RESULTS)
    for end in range(len(data)):
        file = file_of(data[:end], fresh=True)
        assert read(file) is None
        assert reported(file) == [("being_written", None)]


@pytest.mark.parametrize("read", [read_npy, read_npz])
@pytest.mark.parametrize(("content", "code"), [(LFS_POINTER, "lfs_pointer"), ("<html>Not found</html>", "malformed")])
def test_a_stand_in_is_named(read, content, code):
    file = file_of(content)
    assert read(file) is None
    assert reported(file) == [(code, None)]


def test_only_the_named_members_are_unpacked():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data", "{}")
        archive.writestr("policy.pth", "weights")
    # The checksum of the weights is now wrong, which unpacking them would find.
    data = buffer.getvalue().replace(b"weights", b"damaged")
    assert read_zip_members(file_of(data), ["data", "absent"]) == {"data": b"{}"}
    assert read_zip_members(file_of(data), ["policy.pth"]) is None


@settings(max_examples=100, deadline=None)
@given(st.data(), st.sampled_from([np.savez, np.savez_compressed]))
def test_a_damaged_archive_gives_no_wrong_number(data, save):
    content = bytearray(saved(save, results=RESULTS))
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    file = file_of(bytes(content))
    arrays = read_npz(file)
    assert arrays is not None or file.problems
    assert all(array.tolist() == RESULTS.tolist() for array in (arrays or {}).values())
