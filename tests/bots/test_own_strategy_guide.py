import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT


def test_it_prints_what_the_guide_says(tmp_path):
    guide = (ROOT / "docs/guides/own-strategy.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", guide, re.S))
    shutil.copy(ROOT / "examples" / "buy_pressure.py", tmp_path)
    (tmp_path / "bot.toml").write_text(blocks["toml"])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
    assert subprocess.check_output(["bash", "-ec", blocks["sh"]], **options) == blocks["text"]
