# Copy to Hummingbot's conf/controllers/. Prices and sizes come from the signal.
id: tickstate_pepe
controller_type: generic
controller_name: tickstate_quotes
connector_name: binance
trading_pair: PEPE-USDT
tickstate_url: http://127.0.0.1:9464
signal: pepe
neutral_position: 100000000  # the PEPE balance that counts as flat
