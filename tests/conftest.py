import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from scipy.io import wavfile
from scipy.signal import butter, sosfiltfilt
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

threadpool_limits(1)  # each core has a worker already, and idle BLAS threads spin
os.environ["OMP_NUM_THREADS"] = "1"

ROOT = Path(__file__).parent.parent


@pytest.fixture
def unconverged():
    """For tests that stop a run short on purpose, in modules where warnings are errors."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data_dir():
    folder = Path(os.environ.get("HEBBCORE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"the public data sets are not in {folder}; set HEBBCORE_DATA to their folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def sonar(data_dir):
    return np.loadtxt(data_dir / "sonar.csv", delimiter=",", usecols=range(60))


@pytest.fixture(scope="session")
def sections(data_dir):
    """Airfoils to train on, and airfoils to test on."""
    return np.split(np.loadtxt(data_dir / "airfoils.csv", delimiter=",", skiprows=1), [1200])


@pytest.fixture(scope="session")
def ecg(data_dir):
    return np.loadtxt(data_dir / "foetal_ecg.dat")[:, 1:]


@pytest.fixture(scope="session")
def eeg(data_dir):
    """High-passed at 1 Hz, as is usual before ICA."""
    return sosfiltfilt(butter(4, 1, "high", fs=128, output="sos"), np.load(data_dir / "eeg.npy").astype(float), axis=0)


@pytest.fixture(scope="session")
def voices(data_dir):
    """Three speakers and a trumpet, cut to the shortest, each of unit variance."""
    tracks = [wavfile.read(path)[1] for path in sorted(data_dir.glob("audio/*.wav"))]
    S = np.column_stack([track[: min(map(len, tracks))] for track in tracks])
    return S / S.std(axis=0)
