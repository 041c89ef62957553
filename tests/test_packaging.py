import shutil
import subprocess
import sys
import sysconfig
import venv

import numpy as np

from hebbcore import load

PIP = [sys.executable, "-m", "pip", "--quiet"]


def test_a_wheel_runs_from_an_unrelated_folder(root, tmp_path):
    source, environment, work = tmp_path / "source", tmp_path / "my environment", tmp_path / "my work"
    shutil.copytree(root, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    shutil.rmtree(source)
    venv.create(environment)
    python = environment / "bin/python"
    subprocess.run([*PIP, "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed. A path file does not run the other path files that make hebbcore editable.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    work.mkdir()
    np.save(work / "my data.npy", np.random.default_rng(0).normal(size=(100, 3)) * [3, 2, 1])
    (work / "my design.toml").write_text('rule = "tied"\ninputs = 3\ncomponents = 2\n')

    def run(*command):
        return subprocess.run(command, cwd=work, capture_output=True, text=True, check=True).stdout

    assert run(python, "-c", "import hebbcore.hdl.link as link; print(link.__file__)").startswith(str(packages))
    assert (packages / "hebbcore/sim/virtual.cc").exists()
    assert run(environment / "bin/hebbcore", "sim", "my design.toml", "my data.npy", "--samples", "40").startswith(
        "PASS"
    )
    run(environment / "bin/hebbcore", "fit", "my data.npy", "-k", "2", "-o", "my model.npz")
    assert load(work / "my model.npz").weights_.shape == (2, 3)
