import os
import subprocess
import sys

import numpy as np
import pytest

from hebbcore import PCA, Design, Settings
from hebbcore.golden.core import GoldenCore
from hebbcore.golden.rules import RULES, tied
from hebbcore.spec import formats as f
from hebbcore.spec.state import PROGRESS
from signals import angles, eventful, exact_axes, gaussian, wild_state


def one_update(rule, weights, x):
    """The change of the core's weights for one sample, over the rate that its registers stand for."""
    design = Design(rule, weights.shape[1], len(weights))
    core, exponent = GoldenCore(design), 80
    state = core.read_state()
    state.weights = np.rint(weights * 2**30).astype(np.int64)
    state.power[:] = exponent << f.POWER_FRACTION
    state.progress[list(PROGRESS).index("blocks")] = 100  # late enough for a gain of one
    core.write_state(state)
    core.configure(Settings(screen=False))
    core.feed(x[None])
    rate = 4.0 ** (design.data_bits - 1 + f.CENTRED_FRACTION - f.COARSE) / 2.0**exponent
    return (core.read_state().weights - state.weights) / 2**30 / rate


def numerical_gradient(w, x):
    def loss(v):
        return np.sum(np.square(x - (v @ x) * v)) / 2

    return np.array([(loss(w + step) - loss(w - step)) / 2e-6 for step in 1e-6 * np.eye(len(w))])


@pytest.mark.parametrize("norm", [0.5, 1.5])
@pytest.mark.parametrize("seed", range(5))
def test_tied_follows_the_gradient_and_gha_does_not(norm, seed):
    rng = np.random.default_rng(seed)
    x, w = rng.integers(-50_000, 50_000, 12), rng.normal(size=12)
    w = w / np.linalg.norm(w) + x / np.linalg.norm(x) / 2
    w *= norm / np.linalg.norm(w)
    descent = -numerical_gradient(w, x)

    def error(update):
        return np.linalg.norm(update[0] - descent) / np.linalg.norm(descent)

    assert error(tied.reference(w[None], x)) < 1e-6
    assert error(tied.undeflated_reference(w[None], x)) < 1e-6
    assert error(one_update("tied", w[None], x)) < 0.02  # two factors, each of seven significant bits
    assert error(one_update("gha", w[None], x)) > 0.3


@pytest.mark.parametrize("rule", RULES)
def test_every_row_moves_as_its_floating_point_reference(rule):
    rng = np.random.default_rng(1)
    weights, x = rng.normal(size=(4, 9)) / 4, rng.integers(-50_000, 50_000, 9)
    reference = RULES[rule].reference(weights, x)
    errors = np.linalg.norm(one_update(rule, weights, x) - reference, axis=1) / np.linalg.norm(reference, axis=1)
    assert errors.max() < 0.02


@pytest.mark.parametrize("reference", [RULES["gha"].reference, tied.reference, tied.undeflated_reference])
def test_the_references_find_the_principal_axes(reference):
    X = gaussian(20_000, 5)
    weights = np.random.default_rng(0).normal(size=(2, 5)) / 10
    for step, x in enumerate(X):
        weights += 10 / (1000 + step) * reference(weights, x)
    assert angles(weights, exact_axes(X)).max() < 2


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(5))
def test_sonar_is_learned_to_half_a_degree(sonar, rule, seed):
    pca = PCA(27, rule=rule, steps=500_000, random_state=seed).fit(sonar)
    assert angles(pca.weights_, exact_axes(sonar)).mean() < 0.5
    assert not any(pca.counts_.values())


def test_plain_numpy_gives_the_compiled_bits(tmp_path, root):
    script = """
import sys, numpy as np
from hebbcore import Design, connect
from signals import eventful, wild_state
design = Design("tied", 7, 3)
core = connect("golden", design)
first = core.process(eventful(design, 200)).words
core.write_state(wild_state(design))
np.savez(sys.argv[1], first, core.process(eventful(design, 60)).words, core.read_state().weights)
"""
    for plain in "01":
        environment = os.environ | {"NUMBA_DISABLE_JIT": plain, "PYTHONPATH": str(root / "tests/support")}
        subprocess.run([sys.executable, "-c", script, f"{plain}.npz"], env=environment, cwd=tmp_path, check=True)
    compiled, interpreted = (np.load(tmp_path / f"{plain}.npz") for plain in "01")
    assert len(compiled) == 3 and all(np.array_equal(compiled[name], interpreted[name]) for name in compiled)


@pytest.mark.parametrize("rule", RULES)
def test_wild_weights_saturate_are_counted_and_recover(rule):
    design = Design(rule, 6, 2)
    core, X = GoldenCore(design), np.rint(gaussian(100_000, 6) * 1e5).astype(int)
    state = core.read_state()
    state.weights = wild_state(design).weights
    core.write_state(state)
    core.feed(X)
    assert core.read_state()["saturations"] > 0
    assert angles(core.read_state().weights, exact_axes(X)).max() < 1


def test_the_schedule_stops_at_its_top_and_learning_goes_on():
    design = Design("gha", 4, 1)
    core = GoldenCore(design)
    core.write_state(wild_state(design))
    core.configure(Settings(screen=False, block=2))
    core.feed(eventful(design, 100))
    before = core.read_state()
    core.feed(eventful(design, 100))
    assert before["blocks"] == core.read_state()["blocks"] == (1 << f.BLOCKS_BITS) - 1
    assert (core.read_state().weights != before.weights).any()
