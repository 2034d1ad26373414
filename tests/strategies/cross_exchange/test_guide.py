import re

from tests.support import ROOT


def test_the_example_prints_what_the_guide_says(capsys):
    guide = (ROOT / "docs/guides/cross-exchange.md").read_text()
    code, printed = (re.search(f"```{n}\n(.*?)```", guide, re.S)[1] for n in ("python", "text"))
    exec(code, {})
    assert capsys.readouterr().out == printed
