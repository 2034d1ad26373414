import subprocess
import sys

import pytest

from tests.support import ROOT, program, unavailable


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, source):
    uv = program("uv")
    if source == "wheel":
        subprocess.run([uv, "build", "--quiet", "--wheel", "-o", tmp_path, ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        unavailable("this is not a git checkout")
    run = [uv, "tool", "run", "--isolated", "--python", sys.executable, "--from", package]
    demo = ["tickstate", "demo", "--duration", "5", "--listen", "127.0.0.1:0"]
    done = subprocess.run([*run, *demo], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert " bid=" in done.stdout
