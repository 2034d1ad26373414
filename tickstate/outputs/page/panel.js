// One live chart of a signal: lines, shaded ranges, stacked parts, actions and times not live.
import { element, label, show, unit } from "./text.js";

const HEIGHT = 170;
const SHORTEST_SPAN_S = 20;
const MOST_MEMBERS = 12;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const SIDES = { bid: "series-2", ask: "series-6" };
const number = (value) => (typeof value === "number" || typeof value === "boolean" ? Number(value) : null);

export class Panel {
  #plot = null;
  #shape = "";
  #canvas = element("div");

  constructor(chart, track, book) {
    Object.assign(this, { chart, track, book });
    const caption = element("figcaption", "", titled(chart));
    caption.title = [...chart.lines, ...chart.parts].map((name) => `${label(name)}: ${track.layout.values[name].description}`).join("\n");
    this.element = element("figure", "", caption, this.#canvas);
    this.element.hidden = true;
    const hasMembers = track.layout.values[chart.lines[0]]?.type === "numbers";
    // Room in proportion to what there is to see.
    this.element.style.setProperty("--weight", chart.bands.length ? 3 : chart.parts.length || chart.lines.length > 1 || hasMembers ? 2 : 1);
  }

  draw(nowS, spanS) {
    const all = this.track.rows;
    const first = all.findIndex((row) => row.t >= nowS - spanS);
    // With nothing new, what was last seen stays on view.
    this.rows = first < 0 ? all.slice(-1) : all.slice(Math.max(first - 1, 0));
    this.#gather();
    const hasData = this.lines.some(({ y }) => y.some((value) => value != null));
    if (!hasData && !this.#plot) return;
    this.element.hidden = false;
    const shape = this.lines.map((line) => line.label).join("\n");
    if (shape !== this.#shape) this.#make(shape);
    const startS = Math.min(Math.max(this.rows[0]?.t ?? nowS, nowS - spanS), nowS - SHORTEST_SPAN_S);
    const plot = this.#plot;
    plot.batch(() => {
      plot.setData([this.rows.map((row) => row.t), ...this.lines.map((line) => line.y)], false);
      plot.setScale("x", { min: startS, max: nowS });
    });
    // At rest the legend has the latest values, if they still hold.
    if (!(plot.cursor.left >= 0)) plot.setLegend({ idx: this.track.now === this.track.signal ? this.rows.length - 1 : null });
  }

  close() {
    this.#plot?.destroy();
    [this.#plot, this.#shape] = [null, ""];
  }

  #gather() {
    const { chart, rows } = this;
    const column = (read) => rows.map((row) => number(read(row.values)));
    const sum = (weights) => (values) =>
      Object.entries(weights).reduce((total, [name, weight]) => (total == null || values[name] == null ? null : total + weight * values[name]), 0);
    const members = (name) => {
      if (this.track.layout.values[name].type !== "numbers") return [{ name, label: label(name), y: column((v) => v[name]) }];
      const keys = Object.keys(rows.findLast((row) => row.values[name])?.values[name] ?? {});
      return keys.slice(0, MOST_MEMBERS).map((key) => ({ name, label: chart.lines.length > 1 ? `${label(name)} ${key}` : key, y: column((v) => v[name]?.[key]) }));
    };
    const lines = chart.lines.flatMap(members).map((line, i) => ({ ...line, hue: SIDES[line.name] ?? `series-${i % 8}` }));
    const parts = chart.parts.flatMap(members).map((part, i) => ({ ...part, hue: `series-${(i % 7) + 1}`, isFill: true }));
    const ranges = chart.bands.map((band) => ({
      label: band.label,
      name: Object.keys(band.high)[0],
      low: column(sum(band.low)),
      y: column(sum(band.high)),
      hue: "series-0",
      opacity: 0.15,
    }));
    if (chart.has_book && this.book) {
      const [low, y] = ["best_bid", "best_ask"].map((name) => heldAt(this.book.rows, name, rows));
      ranges.push({ label: "book", name: "best_bid", low, y, hue: "series-7", opacity: 0.5 });
    }
    this.fills = [...ranges.map((range) => ({ ...range, high: range.y })), ...stacked(parts)];
    this.lines = [...lines, ...parts, ...ranges.map((range) => ({ ...range, isFill: true }))];
  }

  #make(shape) {
    this.close();
    const series = this.lines.map((line) => ({ label: line.label, y: [], style: "steps" }));
    const hooks = { drawAxes: (plot) => this.#drawBehind(plot), draw: (plot) => this.#drawMarks(plot) };
    const plugins = [{ opts: (_, options) => this.#style(options), hooks }];
    [this.#plot, this.#shape] = [drawChart(this.#canvas, { x: [], series, height: HEIGHT, plugins }), shape];
  }

  #style(options) {
    options.cursor = { drag: { x: false }, y: false, points: { show: false }, sync: { key: this.track.name } };
    const hueOf = (i) => `var(--${this.lines[i - 1]?.hue})`;
    const fill = (_, i) => `color-mix(in srgb, ${hueOf(i)} ${this.lines[i - 1]?.opacity ? 35 : 100}%, transparent)`;
    Object.assign(options, { legend: { markers: { width: 0, fill } }, padding: [8, 26, 0, 0] });
    options.scales.y = { range: (_, min, max) => this.#range(min, max) };
    options.series[0].value = (_, t) => (t == null ? "" : new Date(t * 1000).toISOString().slice(11, 21));
    Object.assign(options.axes[0], { size: 28, space: 70, gap: 2, ticks: { show: false }, values: (_, ts) => ts.map((t) => new Date(t * 1000).toISOString().slice(11, 19)) });
    Object.assign(options.axes[1], { space: 24, ticks: { show: false }, size: (_, texts) => 10 + 7 * Math.max(4, ...(texts ?? []).map((text) => text.length)) });
    this.lines.forEach(({ name, hue, isFill, opacity }, i) => {
      const [series, stroke] = [options.series[i + 1], () => colour(hue)];
      Object.assign(series, { stroke, width: 1.5 }, isFill && { paths: () => null, points: { show: false } });
      series.points.fill = stroke;
      if (opacity) series.class = "range";
      series.value = (_, y, __, at) => {
        const low = this.lines[i].low?.[at];
        return (y == null || low == null ? "" : `${show(name, low)} to `) + show(name, y);
      };
    });
  }

  #range(min, max) {
    [min, max] = [min ?? Infinity, max ?? -Infinity];
    for (const { low, high } of this.fills) {
      for (const y of [...low, ...high]) if (y != null) [min, max] = [Math.min(min, y), Math.max(max, y)];
    }
    if (min > max) return [0, 1];
    const margin = 0.08 * (max - min || Math.abs(max) * 1e-3 || 1);
    return [min === 0 && max > 0 ? 0 : min - margin, max + margin];
  }

  #drawBehind(plot) {
    const { rows } = this;
    const xs = rows.map((row) => Math.round(plot.valToPos(row.t, "x", true)));
    within(plot, (pen, { left, top, width, height }) => {
      pen.globalAlpha = 0.13;
      for (let from = 0, to = 1; from < rows.length; to++) {
        if (rows[to]?.status === rows[from].status) continue;
        pen.fillStyle = colour(rows[from].status === "warming" ? "unknown" : rows[from].status);
        if (rows[from].status !== "live") pen.fillRect(xs[from], top, (xs[to] ?? left + width) - xs[from], height);
        from = to;
      }
      for (const { low, high, hue, opacity } of this.fills) {
        Object.assign(pen, { fillStyle: colour(hue), globalAlpha: opacity ?? 0.6 });
        for (let i = 0; i + 1 < rows.length; i++) {
          if (low[i] == null || high[i] == null || low[i] === high[i]) continue;
          const [from, to] = [high[i], low[i]].map((y) => plot.valToPos(y, "y", true));
          pen.fillRect(xs[i], from, xs[i + 1] - xs[i], Math.max(to - from, 1));
        }
      }
    });
  }

  // Actions are marked where there is a band to judge them against, or else on the first chart.
  #drawMarks(plot) {
    const { charts } = this.track.layout;
    if (this.chart !== (charts.find((chart) => chart.bands.length) ?? charts[0])) return;
    within(plot, (pen, { left, width, top }) => {
      const size = 6 * devicePixelRatio;
      let freeX = 0;
      pen.font = `600 ${2 * size}px system-ui`;
      Object.assign(pen, { textAlign: "center", textBaseline: "top", fillStyle: colour("text") });
      this.rows.forEach(({ t, mark }, i) => {
        if (!mark) return;
        const [x, value] = [plot.valToPos(t, "x", true), this.lines[0].y[i]];
        const y = value == null ? top + 4 * size : plot.valToPos(value, "y", true);
        const tip = mark.startsWith("sell") ? size : -size;
        pen.fill(new Path2D(`M${x} ${y + tip}l${size} ${-2 * tip}h${-2 * size}z`));
        const half = pen.measureText(mark).width / 2;
        if (x - half < freeX) return;
        pen.fillText(mark, Math.min(Math.max(x, left + half), left + width - half), y < top + 5 * size ? y + 1.5 * size : y - 3.5 * size);
        freeX = x + half + size;
      });
    });
  }
}

// With the unit that its lines share, unless the title states one.
function titled({ title, lines }) {
  const [shared, ...others] = new Set(lines.map(unit));
  return shared && !others.length && !title.includes("(") ? `${title} (${shared})` : title;
}

function within(plot, draw) {
  const { ctx: pen, bbox } = plot;
  pen.save();
  pen.beginPath();
  pen.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  pen.clip();
  draw(pen, bbox);
  pen.restore();
}

// Another signal's value as it stood at the time of each row.
function heldAt(source, name, rows) {
  let next = 0;
  return rows.map(({ t }) => {
    while (source[next]?.t <= t) next++;
    return source[next - 1]?.values[name] ?? null;
  });
}

// A negative part, such as a rebate, hangs below zero.
function stacked(parts) {
  const [above, below] = [[], []];
  return parts.map(({ y, hue }) => {
    const ends = y.map((value, i) => {
      const pile = value < 0 ? below : above;
      const from = pile[i] ?? 0;
      return value == null ? [null, null] : [from, (pile[i] = from + value)].sort((a, b) => a - b);
    });
    return { hue, low: ends.map((end) => end[0]), high: ends.map((end) => end[1]) };
  });
}
