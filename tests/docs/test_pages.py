"""The docs' examples run, and their links lead somewhere.

A `python` block is run, and so is an `sh` block that works on files; a `text` block after one is
its output. The examples that start a daemon of their own get a free port. Those that need the demo,
and the estimators' doctests, are run by other tests.
"""

import doctest
import gzip
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import ROOT, data_file, free_port, program
from tickstate import Engine
from tickstate.settings import parse_settings

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES.append(ROOT / "deploy/onchain/README.md")
BLOCK = re.compile(
    r"^```(\w+)\n(.*?)^```\n(?:(?:[^\n`#][^\n]*\n|\n)*?```text\n(.*?)^```)?", re.M | re.S
)
ON_FILES = re.compile(r"^tickstate (replay|algos|pairs|tune|halt) ", re.MULTILINE)
NEEDS_MORE = re.compile(r">>>|Client\(|tickstate (run(?! bot.toml)|demo)|--ray")
SERIES_ONLY = """echo 'watch = ["series:x"]' > bot.toml\n"""


def blocks(*languages):
    return [
        pytest.param(*match.groups(), id=f"{page.relative_to(ROOT)}:{i}")
        for page in PAGES
        for i, match in enumerate(BLOCK.finditer(page.read_text()))
        if match[1] in languages
        and not NEEDS_MORE.search(match[2])
        and (match[1] != "sh" or ON_FILES.search(match[2]))
    ]


@pytest.mark.parametrize(("language", "code", "output"), blocks("toml"))
def test_settings_load(language, code, output, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", code):
        monkeypatch.setenv(variable, "ws://127.0.0.1:1/a-secret")
    table = tomllib.loads(code)
    engine = Engine(parse_settings(table, ROOT / "examples"))
    assert engine.channels.keys() >= table.get("strategies", {}).keys()


def lay_out_files(folder, code):
    """What the guides ask their reader to have at hand."""
    (folder / "examples").symlink_to(ROOT / "examples")
    if "prices/" in code:
        (folder / "prices").symlink_to(data_file("equities/sp500"))
    if "SPY.csv" in code:
        prices = data_file("equities/etf/SPY.csv.gz").read_bytes()
        (folder / "SPY.csv").write_bytes(gzip.decompress(prices))
        (folder / "spy.toml").write_text(
            BLOCK.search((ROOT / "docs/guides/tuning.md").read_text())[2]
        )


def on_a_free_port(code):
    program("curl")
    assert SERIES_ONLY in code, "a daemon in an example must reach no venue"
    address = f"127.0.0.1:{free_port()}"
    listen = f"""echo 'http.listen = "{address}"' >> bot.toml\n"""
    code = code.replace(SERIES_ONLY, SERIES_ONLY + listen).replace("127.0.0.1:9464", address)
    # A killed daemon's status is no failure, and a failure must leave no daemon behind.
    return "trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n" + code.replace("wait $!", "wait")


@pytest.mark.parametrize(("language", "code", "output"), blocks("python", "sh"))
def test_examples_give_what_they_show(language, code, output, tmp_path):
    lay_out_files(tmp_path, code)
    if "tickstate run" in code:
        code = on_a_free_port(code)
    (tmp_path / "example").write_text(code)
    command = [*(["bash", "-e"] if language == "sh" else [sys.executable]), "example"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COLUMNS": "120"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    shown, flags = f"...{output or ''}...", doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown.replace("\n...", "..."), done.stdout, flags)


def test_the_bandit_example_gives_what_it_shows():
    guide = str(ROOT / "docs/guides/algos.md")
    failed, attempted = doctest.testfile(guide, module_relative=False)
    assert attempted
    assert not failed


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p for p in PAGES[1:] if f"({p.relative_to(ROOT)})" not in readme] == []
