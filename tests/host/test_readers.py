"""Binary formats, damaged files and the real data sets."""

import gzip

import numpy as np
import pytest
from scipy.io import wavfile

from hebbcore.readers import read_data
from hebbcore.spec.errors import DataError

SAMPLES = np.random.default_rng(0).integers(-999, 999, (50, 3), dtype=np.int16)


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_npy_keeps_its_type_and_takes_the_options(tmp_path):
    np.save(path := tmp_path / "x.npy", SAMPLES.astype(">i2"))
    same(read_data(path), SAMPLES)
    same(read_data(path, transpose=True, columns="3-4"), SAMPLES.T[:, 3:5])


def test_npy_loses_its_time_column(tmp_path):
    np.save(path := tmp_path / "x.npy", np.column_stack([np.arange(50) / 500, SAMPLES]))
    same(read_data(path), SAMPLES.astype(float))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, 2], [3, np.nan]]), "row 1, column 1"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((0, 2)), "shape"),
        (np.zeros(2, complex), "real numbers"),
        (np.array([{}]), "Object arrays"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, array, message):
    np.save(path := tmp_path / "x.npy", array)
    with pytest.raises(DataError, match=message):
        read_data(path)


def test_npz_needs_a_variable_only_among_several_arrays(tmp_path):
    np.savez(path := tmp_path / "x.npz", x=SAMPLES, rate=500, note="bench")
    same(read_data(path), SAMPLES)
    np.savez(path, x=SAMPLES, y=SAMPLES[:, 0])
    same(read_data(path, variable="y"), SAMPLES[:, :1])
    for variable in (None, "z"):
        with pytest.raises(DataError, match="--variable one of: x, y"):
            read_data(path, variable=variable)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.float32])
def test_wav_keeps_its_type(tmp_path, dtype):
    wavfile.write(path := tmp_path / "x.WAV", 8000, SAMPLES.astype(dtype))
    same(read_data(path), SAMPLES.astype(dtype))


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.wav", "x.csv.gz"])
def test_damaged_files_are_refused(tmp_path, name):
    np.save(tmp_path / "x.npy", SAMPLES)
    np.savez_compressed(tmp_path / "x.npz", SAMPLES)
    wavfile.write(tmp_path / "x.wav", 8000, SAMPLES)
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(b"1.5,2\n" * 99))
    path = tmp_path / name
    whole = path.read_bytes()
    for content in (b"junk" * 9, whole[:3], whole[:12], whole[:30], whole[:-6]):
        path.write_bytes(content)
        with pytest.raises(DataError, match="not a readable"):
            read_data(path)


def test_what_is_not_a_data_file_is_refused(tmp_path):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "wide.csv").write_text("1,2,3", encoding="utf-16")
    for name, message in {"no.csv": "No such file", "": "folder", "empty.csv": "is empty", "wide.csv": "UTF-8"}.items():
        with pytest.raises(DataError, match=message):
            read_data(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options", "shape", "corner"),
    [
        ("sonar.csv", {}, (208, 60), [0.02, 0.0371]),
        ("foetal_ecg.dat", {}, (2500, 8), [0.14464, 1.4404]),
        ("airfoils.csv", {}, (1612, 64), [0.007132, 0.014466]),
        ("winequality-red.csv", {}, (1599, 12), [7.4, 0.7]),
        ("tep/d00.dat", {"transpose": True}, (500, 52), [0.24987, 3642.6]),
        ("tep/d00_te.dat", {}, (960, 52), [0.24889, 3702.3]),
        ("mnist_5k.csv.gz", {"columns": "0-783"}, (5000, 784), [0, 0]),
    ],
)
def test_real_tables(data_dir, name, options, shape, corner):
    data = read_data(data_dir / name, **options)
    assert data.shape == shape
    assert data[0, :2].tolist() == corner


def test_real_sound(data_dir):
    data = read_data(data_dir / "audio/trumpet.wav")
    assert (data.shape, data.dtype) == ((117601, 1), np.int16)
