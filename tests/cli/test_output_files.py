import pytest

from tests.support import tickstate
from tickstate.cli.output_files import replacing


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    def fail():
        with replacing(path) as file:
            file.write(b"half")
            raise RuntimeError

    path = tmp_path / "report.html"
    path.write_text("whole")
    with pytest.raises(RuntimeError):
        fail()
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {path.name: "whole"}


@pytest.mark.parametrize("prices", [".", "A.csv"])
def test_a_pairs_report_does_not_replace_prices(tmp_path, prices):
    path = tmp_path / "A.csv"
    path.write_text("date,close\n2020-01-02,1\n")
    done = tickstate("pairs", str(tmp_path / prices), "--report", str(path))
    assert done.returncode == 2
    assert "would overwrite" in done.stderr
