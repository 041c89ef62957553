import re
import subprocess
import sys


def test_the_sonar_paper_s_experiment_runs(root, data_dir, tmp_path):
    command = [sys.executable, root / "examples/sonar_paper.py", data_dir / "sonar.csv", "-k", "2", "--steps", "30000"]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert re.findall(r"(\d) within 2°", printed)[1:] == ["2"] * 6  # Sanger's rate has not yet decayed
    assert (tmp_path / "sonar.png").read_bytes().startswith(b"\x89PNG")
