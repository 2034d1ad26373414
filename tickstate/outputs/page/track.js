// One signal: what it says now, and a bounded history of its charted values.

const KEPT_S = 900;
const MOST_ROWS = 4000;
const FINE_STEP_S = 0.25;
const COARSE_STEP_S = 5;
const RATE_OVER_S = 5;

export class Track {
  signal = null;
  // Each is {t, status, values}, and has a `mark` where an action began.
  rows = [];
  isFine = true;
  ticksPerS = null;
  #counted = null;

  constructor(entry, layout, link) {
    Object.assign(this, entry, { layout, link });
    const ends = (band) => Object.keys({ ...band.low, ...band.high });
    const charted = layout.charts.flatMap((chart) => [...chart.lines, ...chart.parts, ...chart.bands.flatMap(ends)]);
    this.kept = [...new Set([...charted, "best_bid", "best_ask"])].filter((name) => name in layout.values);
  }

  // What may be believed now. Nothing is, once the signal has expired or the line is down.
  get now() {
    const { signal, link } = this;
    if (!link.isConnected) return { status: "unknown", reason: "no connection", values: {} };
    if (!signal) return { status: "unknown", reason: "not heard yet", values: {} };
    if (link.nowS >= signal.expires_ns / 1e9) return { status: "stale", reason: "it has expired", values: {} };
    return signal;
  }

  take(signal) {
    const [before, rows, t] = [this.signal, this.rows, signal.ts_ns / 1e9];
    const isSameRun = before?.epoch === signal.epoch;
    this.signal = signal;
    this.#countTicks(t, signal.values.quotes + signal.values.trades, isSameRun);
    if (t < rows.at(-1)?.t) rows.length = 0;
    if (rows.length && t > before.expires_ns / 1e9) rows.push({ t: before.expires_ns / 1e9, status: "unknown", values: {} });

    const row = { t, status: signal.status, values: {} };
    if (signal.status !== "stale") for (const name of this.kept) row.values[name] = signal.values[name];
    const { action, triggers } = signal.values;
    if (action && action !== "none" && action !== before?.values.action) row.mark = String(action);
    // The counter shows an action that was over before it could be sent.
    else if (isSameRun && triggers > before.values.triggers) row.mark = "trigger";

    const [last, stepS] = [rows.at(-1), this.isFine ? FINE_STEP_S : COARSE_STEP_S];
    const isPlain = last && !last.mark && last.status === row.status && rows.at(-2)?.status === row.status;
    if (isPlain && Math.floor(last.t / stepS) === Math.floor(t / stepS)) rows.pop();
    rows.push(row);
    while (rows.length > MOST_ROWS || rows[0].t < t - KEPT_S) rows.shift();
  }

  #countTicks(t, ticks, isSameRun) {
    const since = this.#counted;
    if (!isSameRun || ticks < since.ticks) [this.#counted, this.ticksPerS] = [{ t, ticks }, null];
    else if (t - since.t >= (this.ticksPerS == null ? 1 : RATE_OVER_S)) {
      [this.#counted, this.ticksPerS] = [{ t, ticks }, (ticks - since.ticks) / (t - since.t)];
    }
  }
}
