// A strategy's card and an instrument's row. Both are brought up to date only while on the screen.
import { Panel } from "./panel.js";
import { element, label, setText, show, unit } from "./text.js";

const MOST_HEADLINES = 6;
const FEED_COLUMNS = ["price", "spread_bps", "sigma_bps", "toxicity", "rejected"];

class Card {
  isOnScreen = false;
  isOpen = true;
  badge = element("span", "badge");
  reason = element("p", "reason");
  charts = element("div", "panels");
  all = element("details", "all", element("summary", "", "All values"));
  #cells = [];
  #panels = null;

  constructor(track, tracks) {
    Object.assign(this, { track, tracks });
    this.all.addEventListener("toggle", () => this.all.append(this.#everyValue()), { once: true });
  }

  tile(name, title = label(name), read = (values) => values[name]) {
    const value = element("b");
    const tile = element("div", "tile", element("small", "", `${title} `, element("i", "", unit(name))), value);
    Object.assign(tile, { title: this.track.layout.values[name]?.description ?? "" }).dataset.value = name;
    this.#cells.push({ name, read, value });
    return tile;
  }

  update(nowS, spanS) {
    const { status, reason, values } = this.track.now;
    this.element.dataset.status = status;
    setText(this.badge, status);
    setText(this.reason, reason?.replace(`${this.track.name}: `, "") ?? "");
    this.element.classList.toggle("acting", Boolean(values.action) && values.action !== "none");
    for (const { name, read, value } of this.#cells) setText(value, show(name, read(values)));
    if (!this.isOpen || !this.isOnScreen || nowS == null) return;
    if (!this.#panels) {
      const book = this.tracks.get(this.track.legs[0]);
      this.#panels = this.track.layout.charts.map((chart) => new Panel(chart, this.track, book));
      this.charts.replaceChildren(...this.#panels.map((panel) => panel.element));
    }
    for (const panel of this.#panels) panel.draw(nowS, spanS);
  }

  close() {
    for (const panel of this.#panels ?? []) panel.close();
    this.#panels = null;
  }

  #everyValue() {
    const rows = Object.entries(this.track.layout.values).map(([name, { description }]) => {
      const value = element("td", "number");
      this.#cells.push({ name, read: (values) => values[name], value });
      return element("tr", "", element("th", "", name), value, element("td", "note", description));
    });
    return element("div", "scrolls", element("table", "", ...rows));
  }
}

export class StrategyCard extends Card {
  constructor(track, tracks) {
    super(track, tracks);
    const isShort = (name) => !["numbers", "other"].includes(track.layout.values[name].type);
    const headlines = Object.keys(track.layout.values).filter(isShort).slice(0, MOST_HEADLINES);
    const facts = element(
      "div",
      "facts",
      element("div", "name", element("h2", "", track.name), this.badge),
      element("p", "note", [track.kind.replaceAll("_", " "), ...track.legs].join(" · ")),
      element("div", "tiles", ...headlines.map((name) => this.tile(name))),
      this.reason,
    );
    this.element = element("article", "card strategy", facts, this.charts, this.all);
  }
}

export class FeedRow extends Card {
  constructor(track, tracks) {
    super(track, tracks);
    const rate = this.tile("ticks_per_s", "ticks", (values) => (values.quotes == null ? null : track.ticksPerS));
    const tiles = element("div", "tiles", ...FEED_COLUMNS.map((name) => this.tile(name)), rate);
    const summary = element("summary", "", element("div", "name", element("h3", "", track.name), this.badge), tiles, this.reason);
    this.element = element("details", "card feed", summary, this.charts, this.all);
    this.isOpen = false;
    this.element.addEventListener("toggle", () => (this.isOpen = this.element.open) || this.close());
  }
}
