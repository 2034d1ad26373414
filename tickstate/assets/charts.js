// drawChart(element, spec) draws on uPlot and returns the plot; call its setData to update it.
// spec: {x, series: [{label, y, style: "line" | "steps" | "points"}], xLabel, levels, group,
// height, plugins}
// Without xLabel, x is seconds since 1970. levels names the values 0, 1, 2... of y.
// Charts of one group share their cursor and zoom. Drag to zoom; double-click to go back.
"use strict";

const drawChart = (() => {
  const groups = new Map();
  const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);
  const number = (value, digits) => value.toLocaleString("en", { maximumSignificantDigits: digits });
  const DAY = "{YYYY}-{MM}-{DD}";
  // uPlot's rows: least step in seconds, label, then labels for a new year, month, day...
  const timeRow = (step, label) => {
    const dated = `\n${DAY}`;
    return [step, label, dated, null, dated, null, null, null, 1];
  };
  const TIME_LABELS = [
    [365 * 86400, "{YYYY}"],
    [28 * 86400, "{YYYY}-{MM}"],
    [86400, "{MM}-{DD}", "\n{YYYY}", null, null, null, null, null, 1],
    timeRow(60, "{HH}:{mm}"),
    timeRow(1, "{HH}:{mm}:{ss}"),
    timeRow(0.001, "{mm}:{ss}.{fff}"),
  ];

  function seriesOptions(series, index, spec) {
    const stroke = colour(`series-${index % 8}`);
    const isPoints = series.style === "points";
    const paths = { points: () => null, steps: uPlot.paths.stepped({ align: 1 }) }[series.style];
    // A value with a gap on each side would draw no line.
    const alone = (plot, i) =>
      plot.data[i].flatMap((y, k, all) => (y != null && all[k - 1] == null && all[k + 1] == null ? [k] : []));
    return {
      label: series.label,
      stroke,
      width: 1.25,
      ...(paths && { paths }),
      points: { show: true, size: isPoints ? 8 : 3, fill: stroke, filter: isPoints ? null : alone },
      value: (_, y) => (y == null ? "" : (spec.levels?.[y] ?? number(y, 8))),
    };
  }

  return (element, spec) => {
    const isTime = spec.xLabel == null;
    const line = { stroke: colour("rule"), width: 1 };
    const axis = { stroke: colour("dim"), grid: line, ticks: line };
    const peers = (spec.group && groups.get(spec.group)) || [];
    if (spec.group) groups.set(spec.group, peers);
    const size = () => ({ width: element.clientWidth, height: spec.height ?? (spec.levels ? 170 : 240) });
    const shareZoom = (plot, key) => {
      const { min, max } = plot.scales.x;
      for (const peer of key === "x" ? peers : []) {
        if (peer.scales.x.min !== min || peer.scales.x.max !== max) peer.setScale("x", { min, max });
      }
    };
    const time = (_, x) => (x == null ? "" : new Date(x * 1000).toISOString().replace("T", " "));
    const plot = new uPlot(
      {
        ...size(),
        plugins: spec.plugins,
        tzDate: (x) => uPlot.tzDate(new Date(x * 1000), "UTC"),
        cursor: spec.group ? { sync: { key: spec.group } } : {},
        hooks: { setScale: [shareZoom] },
        scales: { x: { time: isTime }, y: spec.levels ? { range: [-0.4, spec.levels.length - 0.6] } : {} },
        series: [
          isTime ? { label: "UTC", value: time } : { label: spec.xLabel },
          ...spec.series.map((series, index) => seriesOptions(series, index, spec)),
        ],
        axes: [
          { ...axis, space: 66, ...(isTime ? { values: TIME_LABELS } : { label: spec.xLabel }) },
          {
            ...axis,
            size: 84,
            ...(spec.levels && { splits: () => spec.levels.map((_, i) => i) }),
            values: (_, ys) => ys.map((y) => spec.levels?.[y] ?? number(y + 0, 9)),
          },
        ],
      },
      [spec.x, ...spec.series.map((series) => series.y)],
      element,
    );
    peers.push(plot);
    const [resizing, ended] = [new ResizeObserver(() => plot.setSize(size())), new AbortController()];
    resizing.observe(element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(), { signal: ended.signal });
    (plot.hooks.destroy ??= []).push(() => resizing.disconnect(), () => ended.abort());
    return plot;
  };
})();
