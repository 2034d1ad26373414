# Tested by `promtool test rules alerts.test.yml`.
groups:
  - name: tickstate
    rules:
      - alert: TickstateDown
        expr: up{job="tickstate"} == 0 or absent(up{job="tickstate"})
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The daemon does not answer, so bots have no signals.

      # An instrument that has never ticked stays warming, and is as dead as a stale one.
      - alert: TickstateFeedStale
        expr: sum without (status) (tickstate_signal_status{kind="market", status=~"stale|warming"}) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.signal }} has no fresh data."

      - alert: TickstateFeedLagging
        expr: quantile_over_time(0.5, tickstate_lag_seconds[1m]) > 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The data of {{ $labels.instrument }} arrives {{ $value | humanizeDuration }} late."

      # The halt outlasts a dead feed, during which `depeg` has a gap.
      - alert: TickstateDepegHalt
        expr: >-
          last_over_time(tickstate_stablecoin_depeg[1d]) == 1
          and on (instance, strategy)
          label_replace(tickstate_signal_status{status="halted"} == 1, "strategy", "$1", "signal", "(.+)")
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.strategy }} is halted by a depeg."

      - alert: TickstateReconnectStorm
        expr: increase(tickstate_reconnects_total[10m]) > 10
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.venue }} has been lost more than 10 times in 10 minutes."

      - alert: TickstateCheckpointsFailing
        expr: increase(tickstate_checkpoint_failures_total[5m]) > 0 or tickstate_checkpoint_age_seconds > 300
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: State is not being saved; a restart would lose what was learned. Check the disk.

      # A shard that is lost is started again, which takes some seconds.
      - alert: TickstateShardDown
        expr: tickstate_shard_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Shard {{ $labels.shard }} does not answer, so its signals are not live."

      # Whoever sends SIGHUP gets no answer.
      - alert: TickstateReloadRefused
        expr: increase(tickstate_reloads_total{outcome="refused"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A reload was refused, and the old settings stayed. See `tickstate journal`.

      # The daemon cannot see who listens behind a broker, so the broker counts. A page does not.
      - alert: TickstateNoSubscriber
        expr: sum without (role) (tickstate_subscribers{role=~"bot|broker"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No bot or broker is connected.

      # Quotes shrink near the limit, so the position may never quite reach it.
      # One stablecoin trade may fill its limit, so only going beyond that is news.
      - alert: TickstateInventoryAtLimit
        expr: >-
          abs(tickstate_market_making_inventory) / tickstate_market_making_max_inventory >= 0.95
          or abs(tickstate_stablecoin_position) / tickstate_stablecoin_max_position > 1.05
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.strategy }} holds {{ $value | humanizePercentage }} of its inventory limit."

      # The markout keeps its last value when fills stop, which is no reason to call anyone.
      - alert: TickstateNegativeMarkouts
        expr: >-
          avg_over_time(tickstate_market_making_markout_bps[5m]) < 0
          and on (instance, strategy)
          label_replace(tickstate_input_age_seconds{type="fill"} < 900, "strategy", "$1", "signal", "(.+)")
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The fills of {{ $labels.strategy }} have lost money before fees for half an hour."

      - alert: TickstateStrategyFailed
        expr: tickstate_signal_failures_total > 0 and on (instance, signal) tickstate_signal_status{status="halted"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.signal }} has failed and is halted. See `tickstate journal`."
