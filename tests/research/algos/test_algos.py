import json

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from tests.research.algos import made_up
from tests.support import ROOT, program, tickstate
from tickstate.errors import InputError
from tickstate.research.algos.blotter import Blotter
from tickstate.research.algos.report import report
from tickstate.research.algos.scoring import score
from tickstate.research.algos.study import Study

EXAMPLE = ROOT / "examples" / "orders.csv"
HEADER = "algo,side,quantity,filled,avg_price,arrival_price,twap,end_price,limit_price\n"


@pytest.fixture
def scored(tmp_path):
    def read(text, benchmark=None, by=None):
        (tmp_path / "orders.csv").write_text(text, "utf-8")
        return score(Blotter(tmp_path / "orders.csv", by), benchmark)

    return read


@pytest.mark.parametrize(
    ("row", "arrival_bps", "twap_bps"),
    [
        ("buy,100,100,100.1,100,100.1,101,", 10, 0),
        ("sell,100,100,100.1,100,100.1,101,", -10, 0),
        # The algorithm left half undone, and is charged the end price for it.
        ("buy,100,50,100.1,100,100,100.5,", 30, 30),
        ("buy,100,50,100.1,100,100,100.5,101", 30, 30),
        ("buy,100,0,0,100,100,100.5,MKT", 50, 50),
        # The limit held half back, so only the fills count.
        ("buy,100,50,100.1,100,100,100.5,100.2", 10, 10),
        ("sell,100,50,99.9,100,100,99.5,99.8", 10, 10),
        ("buy,100,50,100.1,100,100,,100.2", 10, 10),
        # A TWAP beyond the limit is no achievement to beat.
        ("buy,100,50,100.1,100,100.4,100.5,100.1", 10, 0),
    ],
)
def test_costs_worked_by_hand(scored, row, arrival_bps, twap_bps):
    costs = [scored(f"{HEADER}a,{row}\n", b).orders["cost_bps"][0] for b in ("arrival", "twap")]
    assert costs == pytest.approx([arrival_bps, twap_bps], abs=1e-9)


def test_an_order_wholly_held_back_is_left_out_and_a_stated_part_is_believed(scored):
    rows = "a,buy,100,0,,100,,101,100.2,\nb,buy,100,50,100,100,,101,100.2,25\n"
    result = scored(HEADER.replace("\n", ",held_back\n") + rows)
    assert result.orders["cost_bps"].to_list() == pytest.approx([100 / 3])
    assert "1 order (line 2): wholly held back" in " ".join(result.notes)


def test_noise_grows_with_volatility_and_root_duration(scored):
    rng = np.random.default_rng(0)
    volatility, duration = rng.uniform(1, 4, 3000), rng.uniform(10, 1000, 3000)
    truth = np.sqrt(400 + volatility**2 * duration)
    columns = {"cost_bps": rng.normal(5, truth), "volatility": volatility, "duration": duration}
    ratios = scored(pl.DataFrame({"algo": "a"} | columns).write_csv()).orders["noise"] / truth
    assert ratios.std() / ratios.mean() < 0.06


def test_a_blotter_as_a_spreadsheet_saves_it_reads_like_a_clean_one(scored):
    clean = scored(
        "order_id,time,algo,symbol,side,quantity,avg_price,arrival_price,volatility,duration\n"
        "1,2026-03-14,Steady,X,buy,1200,1000.5,1000,0.25,3700\n"
        "2,2026-03-15,Steady,X,sell,300,99.5,100,0.3,60\n"
    )
    second = "2;15.03.2026; Steady ;x;SS;-300;99,5;100;30%;0:01:00\r\n"
    saved = scored(
        "\ufeffExecution report\r\n\r\n"
        "Order ID;Date;Algorithm;Ticker;B/S;Qty;Avg Px;Arrival Price (EUR);Volatility;Duration\r\n"
        f"{second}1;14.03.2026;STEADY;X;B;1.200;1.000,5;1.000;25%;1:01:40\r\n{second};;;;;;;;;\r\n"
    )
    columns = "algo", "symbol", "time", "cost_bps", "size", "volatility", "duration"
    assert saved.orders.select(columns).equals(clean.orders.select(columns))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("name,cost_bps\na,1\n", "needs a column named algo"),
        ("algo,slippage\na,1\n", "unit of 'slippage' is not known"),
        ("algo,avg_price,arrival_price\na,1,1\n", "needs a column named side"),
        (HEADER, "has no orders"),
        (HEADER + "a,hold,1,1,100,100,,,\n", "line 2: side 'hold' is neither"),
        (HEADER + "a,buy,1,1,1001,100,,,\n", "line 2: avg_price '1001.0' is too far"),
        (HEADER + "a,buy,1,2,100,100,,,\n", "line 2: filled '2.0' is over the order"),
        (HEADER + "a,buy,1,1,1o0,100,,,\n", "line 2: avg_price '1o0' is not a number"),
        (HEADER + ",buy,1,1,100,100,,,\n", "line 2: algo '' is empty"),
        (HEADER + "a,buy,1,1,100,,,,\n", "no order to score"),
        ("id,algo,cost_bps\n7,a,1\n7,a,2\n", "line 3: id '7' is on an earlier row"),
    ],
)
def test_a_bad_file_is_refused_by_line_and_cause(scored, text, complaint):
    with pytest.raises(InputError, match=complaint):
        scored(text)


@pytest.mark.parametrize("benchmark", ["arrival", "twap"])
def test_the_made_up_truth_is_recovered_for_each_size(scored, benchmark):
    study = Study(scored(made_up.orders(1500, seed=1).write_csv(), benchmark))
    for size in 4e4, 2e5, 1e6:
        beliefs = study.selector.beliefs("BRVO", {"size": size, "volatility": 0.02})
        truth = [2 + level + slope * np.log(size / 2e5) for level, slope in made_up.ALGOS.values()]
        # Limit prices flatter all the algorithms a little, so only their differences are checked.
        errors = beliefs.mean - truth
        assert np.all(np.abs(errors - errors.mean()) < 3 * beliefs.sd)
        assert beliefs.probability_best.argmax() == np.argmin(truth)
    last = study.scored.orders.row(-1, named=True)
    context = {key: last[key] for key in study.scored.context}
    assert study.expected_costs()[-1] == pytest.approx(
        study.selector.means(last["symbol"], context), abs=0.1
    )


def test_equal_algorithms_seldom_give_a_winner(scored, monkeypatch):
    monkeypatch.setattr(made_up, "ALGOS", dict.fromkeys("abc", (5, 1)))
    verdicts = [
        Study(scored(made_up.orders(60, s).write_csv())).advice().verdict for s in range(20)
    ]
    assert sum(not verdict.startswith("No clear winner") for verdict in verdicts) <= 2


@pytest.mark.parametrize("costs", ["a,1", "a,1\nb,1\na,1\nb,1", "a,1\na,2\na,4\na,3"])
def test_a_tiny_file_names_no_winner(scored, costs):
    study = Study(scored(f"algo,cost_bps\n{costs}\n"), keeps_history=True)
    assert " is best" not in study.advice().verdict
    assert "Regret" in report(study, study.advice()).html()


def test_the_command_gives_the_guides_result_a_page_and_an_export(tmp_path):
    page, export, other = tmp_path / "a.html", tmp_path / "a.json", tmp_path / "b.csv"
    done = tickstate("algos", EXAMPLE, "--report", page, "--desk", "a", "--export", export)
    assert done.stdout in (ROOT / "docs" / "guides" / "algos.md").read_text("utf-8"), done.stderr
    with sync_playwright() as playwright:
        tab, errors = playwright.chromium.launch(executable_path=program("chromium")).new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto(page.as_uri())
        assert (tab.locator("canvas").count(), errors) == (5, [])

    assert "ALFA" not in export.read_text()
    other.write_text("algo,cost_bps\nIceberg,3\nSniper,2\nSteady,5\n")
    pooled = tickstate("algos", other, "--desk", "b", "--merge", export, "--json")
    assert json.loads(pooled.stdout)["algorithms"][0]["algo"] == "Steady"
    refused = tickstate("algos", other, "--report", other)
    assert (refused.returncode, "would overwrite" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Filled %", "50"),
        ("Filled (%)", "0.5"),
        ("% Filled,Exec Qty", "50%,100"),
        ("Order Size (% ADV),Qty Filled", "3,100"),
        ("filled,End Time,duration", "100,,0 days 00:02:00"),
    ],
)
def test_half_an_order_is_half_however_it_is_headed(scored, headings, cells):
    text = f"symbol,algo,side,quantity,avg_price,arrival_price,end_price,{headings}\n"
    orders = scored(f"{text}SUM,a,Sell to Close,200,99.9,100,99.5,{cells}\n").orders
    assert orders.select("cost_bps", "fill_share", "size").row(0) == pytest.approx((30, 0.5, 2e4))


def test_a_column_that_is_not_known_is_named_and_no_fill_is_claimed(scored):
    result = scored("algo,side,quantity,Done,avg_price,arrival_price\na,buy,200,100,100.1,100\n")
    assert "Columns not used: Done." in result.notes
    assert result.orders["fill_share"].to_list() == [None]


def test_costs_in_basis_points_are_found_beside_those_in_money(scored):
    rows = "".join(f"#{n},a,70,({n}.5)\n" for n in (1, 2, 3))
    result = scored("Order,Algo,Cost ($),Cost (bps)\n" + rows)
    assert result.orders["cost_bps"].to_list() == [-1.5, -2.5, -3.5]


def test_exports_joined_without_ids_count_each_order_once(scored):
    orders = pl.read_csv(EXAMPLE).drop("order_id")
    assert len(scored(pl.concat([orders, orders.tail(60)]).write_csv()).orders) == 150
