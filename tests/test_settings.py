import pytest

from tickstate import Engine
from tickstate.errors import SettingsError
from tickstate.settings import load_settings, parse_settings
from tickstate.ticks import Instrument

MAKER = '[strategies.a]\nkind = "market_making"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wach = []", "wach: unknown key; did you mean watch?"),
        ('watch = ["BTCUSDT"]', "watch: 'BTCUSDT' is not an instrument; write venue:SYMBOL"),
        ("watch = [", "not valid TOML"),
        ("```toml\nwatch = []\n```", "remove the ``` lines"),
        ("\nwatch =\N{NO-BREAK SPACE}[]", "line 2, column 8); retype the no-break space"),
        ("state_dir = “a”", "retype the left double quotation mark"),
        ('[venues.bybit.perp]\nmaker_fee_bps = "2 bp"', "write it without quotes or a unit"),
        ('[http]\nlisten = "9464"', 'http: listen must be like "127.0.0.1:9464"'),
        ('[venues.bybit.perp]\nmaker_fee_bps = "2"', "venues.bybit.perp.maker_fee_bps: Expected"),
        ('[instruments."a:B/C"]\nstale_after = 1', 'instruments."a:B/C".stale_after: unknown key'),
        ('[instruments."a:B/C"]\nmultiplier = inf', "multiplier: must be a finite number"),
        ('[strategies.a]\nkind = "marketmaking"', "did you mean market_making?"),
        ('[strategies]\nkind = "market_making"', "as in [strategies.NAME]"),
        ('[strategies."a/b"]\nkind = "market_making"', "a name is"),
        (MAKER, "strategies.a: add the key `instrument`"),
        (MAKER + 'instrument = "a:B/C"\nleader = "A:b/c"', "a:B/C is named twice"),
        ('[mqtt]\nurl = "${NO_SUCH_VARIABLE}"', "mqtt.url: the environment variable"),
        ('[mqtt]\nurl = "127.0.0.1"', "mqtt.url: must begin with mqtt:// or mqtts://"),
        ('[venues.bybit]\nws_url = "ws://127.0.0.1:99999"', "ws_url must be like ws://host:9001"),
        ('[http]\nlisten = "http://127.0.0.1:9464"', "listen must be like"),
        ("[http]\nlisten = 9464", "write it in quotes"),
        ('watch = "a:B/C"', "write a list"),
        (MAKER + 'state_dir = "a"', "move it above the file's first [table]"),
        ('state_dir = "~no-such-user"', "write ~/NAME"),
        ('[instruments."a:B/C"]\n[instruments."a:b/c"]', "a:B/C has a table already"),
        ("[venues.bybit.spot]\n[venues.Bybit.perp]", "bybit has a table already"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(tmp_path, text, message):
    path = tmp_path / "bot.toml"
    path.write_text(text)
    with pytest.raises(SettingsError) as raised:
        load_settings(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert message in str(raised.value)


def test_an_instruments_fee_overrides_its_venues_which_overrides_the_base_tier():
    settings = parse_settings(
        {
            "venues": {"binance": {"perp": {"maker_fee_bps": -0.5}}},
            "instruments": {"Binance:eth/usdt:usdt": {"maker_fee_bps": 0}},
        }
    )
    names = "binance:BTC/USDT", "binance:BTC/USDT:USDT", "binance:ETH/USDT:USDT"
    terms = [settings.terms(Instrument.parse(name)) for name in names]
    assert [(t.maker_fee_bps, t.taker_fee_bps) for t in terms] == [(10, 10), (-0.5, 5), (0, 5)]


def test_a_strategy_needs_fees_that_are_not_known_stated():
    with pytest.raises(SettingsError, match='set maker_fee_bps under .instruments."x:A/B"'):  # noqa: RUF043
        Engine({"strategies": {"a": {"kind": "market_making", "instrument": "x:A/B"}}})


def test_a_table_that_nearly_matches_an_instrument_is_pointed_out(caplog):
    parse_settings({"watch": ["bybit:PEPE/USDT"], "instruments": {"bybit:PEPEUSDT": {}}})
    assert "did you mean bybit:PEPE/USDT?" in caplog.text
