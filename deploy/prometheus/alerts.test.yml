# Each alert stays quiet through what is harmless, and fires for what is not.
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - interval: 15s
    input_series:
      - { series: 'up{job="tickstate"}', values: 1 0 1 1 0x8 }
    alert_rule_test:
      - { alertname: TickstateDown, eval_time: 15s }
      - &down
        alertname: TickstateDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: tickstate }
            exp_annotations: { summary: "The daemon does not answer, so bots have no signals." }

  - interval: 15s
    input_series: []
    alert_rule_test: [*down]

  - interval: 1m
    input_series:
      - { series: 'tickstate_signal_status{signal="x:A/B", kind="market", status="stale"}', values: 1 0 1x5 }
      - { series: 'tickstate_signal_status{signal="x:NEVER/B", kind="market", status="warming"}', values: 0 0 1x5 }
      - { series: 'tickstate_signal_status{signal="slow", kind="pairs", status="warming"}', values: 1x7 }
    alert_rule_test:
      - { alertname: TickstateFeedStale, eval_time: 3m }
      - alertname: TickstateFeedStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, signal: "x:A/B", kind: market }
            exp_annotations: { summary: "x:A/B has no fresh data." }
          - exp_labels: { severity: warning, signal: "x:NEVER/B", kind: market }
            exp_annotations: { summary: "x:NEVER/B has no fresh data." }

  - interval: 15s
    input_series:
      - { series: 'tickstate_lag_seconds{instrument="x:A/B"}', values: 0x4 30 0x6 3x16 }
    alert_rule_test:
      - { alertname: TickstateFeedLagging, eval_time: 2m15s }
      - alertname: TickstateFeedLagging
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instrument: "x:A/B" }
            exp_annotations: { summary: "The data of x:A/B arrives 3s late." }

  - interval: 1m
    input_series:
      - { series: 'tickstate_stablecoin_depeg{strategy="usdc"}', values: 0 0 1 stale }
      - { series: 'tickstate_signal_status{signal="usdc", status="halted"}', values: 1x20 0 }
    alert_rule_test:
      - { alertname: TickstateDepegHalt, eval_time: 1m }
      - alertname: TickstateDepegHalt
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, strategy: usdc }
            exp_annotations: { summary: usdc is halted by a depeg. }
      - { alertname: TickstateDepegHalt, eval_time: 21m }

  - interval: 1m
    input_series:
      - { series: 'tickstate_reconnects_total{venue="bybit spot"}', values: 0+2x10 }
      - { series: 'tickstate_reconnects_total{venue="binance spot"}', values: 500x4 0 1 1 2 2 2 }
    alert_rule_test:
      - alertname: TickstateReconnectStorm
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, venue: bybit spot }
            exp_annotations: { summary: bybit spot has been lost more than 10 times in 10 minutes. }

  - interval: 1m
    input_series:
      - { series: tickstate_checkpoint_failures_total, values: 3x4 4+1x3 7x20 }
      - { series: tickstate_checkpoint_age_seconds, values: 5x19 400x9 }
    alert_rule_test:
      - { alertname: TickstateCheckpointsFailing, eval_time: 4m }
      - alertname: TickstateCheckpointsFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "State is not being saved; a restart would lose what was learned. Check the disk." }
      - { alertname: TickstateCheckpointsFailing, eval_time: 18m }
      - alertname: TickstateCheckpointsFailing
        eval_time: 23m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "State is not being saved; a restart would lose what was learned. Check the disk." }

  - interval: 1m
    input_series:
      - { series: 'tickstate_subscribers{role="bot"}', values: 1x5 0x20 }
      - { series: 'tickstate_subscribers{role="broker"}', values: 0x5 1x7 0x12 }
      - { series: 'tickstate_subscribers{role="viewer"}', values: 1x26 }
    alert_rule_test:
      - { alertname: TickstateNoSubscriber, eval_time: 5m }
      - { alertname: TickstateNoSubscriber, eval_time: 13m }
      - alertname: TickstateNoSubscriber
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: No bot or broker is connected. }

  - interval: 1m
    input_series:
      - { series: 'tickstate_market_making_inventory{strategy="pepe"}', values: 50x3 -98x3 }
      - { series: 'tickstate_market_making_max_inventory{strategy="pepe"}', values: 100x7 }
      - { series: 'tickstate_stablecoin_position{strategy="usdc"}', values: 100x3 -200x3 }
      - { series: 'tickstate_stablecoin_max_position{strategy="usdc"}', values: 100x7 }
    alert_rule_test:
      - { alertname: TickstateInventoryAtLimit, eval_time: 3m }
      - alertname: TickstateInventoryAtLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, strategy: pepe }
            exp_annotations: { summary: pepe holds 98% of its inventory limit. }
          - exp_labels: { severity: warning, strategy: usdc }
            exp_annotations: { summary: usdc holds 200% of its inventory limit. }

  - interval: 1m
    input_series:
      - { series: 'tickstate_market_making_markout_bps{strategy="pepe"}', values: -2x40 }
      - { series: 'tickstate_input_age_seconds{signal="pepe", type="fill"}', values: 20x40 }
      - { series: 'tickstate_market_making_markout_bps{strategy="idle"}', values: -2x40 }
      - { series: 'tickstate_input_age_seconds{signal="idle", type="fill"}', values: 0+60x40 }
      - { series: 'tickstate_market_making_markout_bps{strategy="well"}', values: 1x40 }
      - { series: 'tickstate_input_age_seconds{signal="well", type="fill"}', values: 20x40 }
    alert_rule_test:
      - { alertname: TickstateNegativeMarkouts, eval_time: 25m }
      - alertname: TickstateNegativeMarkouts
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, strategy: pepe }
            exp_annotations: { summary: The fills of pepe have lost money before fees for half an hour. }

  - interval: 1m
    input_series:
      - { series: 'tickstate_signal_failures_total{signal="mine"}', values: 0 1 1 }
      - { series: 'tickstate_signal_status{signal="mine", status="halted"}', values: 1 1 0 }
    alert_rule_test:
      - { alertname: TickstateStrategyFailed, eval_time: 0m }
      - alertname: TickstateStrategyFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, signal: mine }
            exp_annotations: { summary: "mine has failed and is halted. See `tickstate journal`." }
      - { alertname: TickstateStrategyFailed, eval_time: 2m }

  - interval: 30s
    input_series:
      - { series: 'tickstate_shard_up{shard="0"}', values: 1 0 1 1 1 }
      - { series: 'tickstate_shard_up{shard="1"}', values: 1 0 0 0 0 }
    alert_rule_test:
      - { alertname: TickstateShardDown, eval_time: 1m }
      - alertname: TickstateShardDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, shard: "1" }
            exp_annotations: { summary: "Shard 1 does not answer, so its signals are not live." }

  - interval: 1m
    input_series:
      - { series: 'tickstate_reloads_total{outcome="done"}', values: 0 1x20 }
      - { series: 'tickstate_reloads_total{outcome="refused"}', values: 0 0 0 1x18 }
    alert_rule_test:
      - { alertname: TickstateReloadRefused, eval_time: 2m }
      - alertname: TickstateReloadRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, outcome: refused }
            exp_annotations: { summary: "A reload was refused, and the old settings stayed. See `tickstate journal`." }
      - { alertname: TickstateReloadRefused, eval_time: 15m }
