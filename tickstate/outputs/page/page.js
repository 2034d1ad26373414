// The page: which signals it lists, in what order, and the state of the whole.
import { FeedRow, StrategyCard } from "./cards.js";
import { Link } from "./link.js";
import { element, setText } from "./text.js";
import { Track } from "./track.js";

const REDRAW_MS = 250;
const STATUSES = ["halted", "stale", "unknown", "warming", "live"];
// With more signals than this, only those whose charts are listed keep a fine history.
const MOST_FINE_TRACKS = 50;

const find = (selector) => document.querySelector(selector);
const tracks = new Map();
const link = new Link(takeCatalogue, (signal) => tracks.get(signal.name)?.take(signal));

// A page of cards. If not all fit on it, those in trouble come first.
class List {
  cards = new Map();

  constructor(section, Card, pageSize) {
    Object.assign(this, { section, Card, pageSize, limit: pageSize });
    [this.rows, this.more] = [".rows", ".more"].map((selector) => section.querySelector(selector));
    this.more.onclick = () => (this.limit += pageSize);
    const notice = ({ target, isIntersecting }) => (target.card.isOnScreen = isIntersecting);
    this.watcher = new IntersectionObserver((changes) => changes.forEach(notice), { rootMargin: "200px" });
  }

  update(wanted, spanS) {
    const ordered = wanted.length > this.limit ? STATUSES.flatMap((s) => wanted.filter((track) => track.status === s)) : wanted;
    const listed = new Set(ordered.slice(0, this.limit));
    for (const [track, card] of this.cards) {
      if (listed.has(track)) continue;
      this.watcher.unobserve(card.element);
      card.close();
      card.element.remove();
      this.cards.delete(track);
    }
    [...listed].forEach((track, i) => {
      const card = this.cards.get(track) ?? this.#add(track);
      if (this.rows.children[i] !== card.element) this.rows.insertBefore(card.element, this.rows.children[i] ?? null);
      card.update(link.nowS, spanS);
      if (card.isOpen) for (const name of [track.name, track.legs[0]]) if (tracks.has(name)) tracks.get(name).isFine = true;
    });
    this.section.hidden = !wanted.length;
    this.more.hidden = wanted.length <= this.limit;
    setText(this.more, `Show more (${(wanted.length - listed.size).toLocaleString("en")} not listed)`);
  }

  #add(track) {
    const card = new this.Card(track, tracks);
    card.element.dataset.name = track.name;
    this.watcher.observe(Object.assign(card.element, { card }));
    this.cards.set(track, card);
    // With a lone instrument there is nothing else to look at.
    if (tracks.size === 1) card.element.open = true;
    return card;
  }
}

const strategies = new List(find("#strategies"), StrategyCard, 20);
const feeds = new List(find("#feeds"), FeedRow, 50);

function takeCatalogue({ signals, layouts }) {
  const before = new Map(tracks);
  tracks.clear();
  for (const { layout, ...entry } of signals) {
    const [old, recipe] = [before.get(entry.name), JSON.stringify([entry, layouts[layout]])];
    tracks.set(entry.name, old?.recipe === recipe ? old : Object.assign(new Track(entry, layouts[layout], link), { recipe }));
  }
  find("main").hidden = false;
}

function showChips(target, chips) {
  const key = JSON.stringify(chips);
  if (target.key === key) return;
  target.key = key;
  target.replaceChildren(...chips.map(([status, text]) => element("span", "badge", text)));
  chips.forEach(([status], i) => (target.children[i].dataset.status = status));
}

function showTotals(all) {
  const counts = STATUSES.map((status) => [status, all.filter((track) => track.status === status).length]).filter(([, n]) => n);
  showChips(find("#counts"), counts.map(([status, n]) => [status, `${n.toLocaleString("en")} ${status}`]));
  const [worst, count] = counts[0] ?? [];
  document.title = !link.isConnected ? "No connection · tickstate" : worst === "live" ? "tickstate" : `${count} ${worst} · tickstate`;

  const venues = new Map();
  for (const { name, status } of all.filter((track) => track.kind === "market")) {
    const venue = name.split(":")[0];
    (venues.get(venue) ?? venues.set(venue, []).get(venue)).push(status);
  }
  const chip = ([venue, statuses]) => [
    STATUSES.find((status) => statuses.includes(status)),
    `${venue} ${statuses.filter((status) => status === "live").length}/${statuses.length} live`,
  ];
  showChips(find("#venues"), [...venues].map(chip));
}

function showConnection() {
  const silentS = Math.round((performance.now() - (link.heardMs ?? 0)) / 1000);
  const isLost = !link.isConnected && (link.heardMs != null || silentS > 2);
  const since = link.heardMs == null ? "" : ` for ${silentS < 120 ? `${silentS} s` : `${Math.floor(silentS / 60)} min`}`;
  const lost = `No connection to the daemon${since}. Nothing here is current. Trying again.`;
  const problem = link.needsToken ? (link.token ? "The daemon refuses that token." : "") : isLost ? lost : "";
  setText(find("#problem"), problem);
  find("#problem").hidden = !problem;
  find("#login").hidden = !link.needsToken;
  document.body.classList.toggle("lost", !link.isConnected);
  setText(find("#clock"), link.isConnected ? `${new Date(link.nowS * 1000).toISOString().slice(11, 19)} UTC` : "");
}

function redraw() {
  const all = [...tracks.values()];
  for (const track of all) Object.assign(track, { status: track.now.status, isFine: all.length <= MOST_FINE_TRACKS });
  showConnection();
  showTotals(all);
  const words = find("#filter").value.toLowerCase().split(/\s+/);
  const matches = (text) => words.every((word) => text.includes(word));
  const wanted = all.filter(({ name, kind, status, legs }) => matches(`${name} ${kind} ${status} ${legs}`.toLowerCase()));
  const spanS = Number(find("#span").value);
  strategies.update(wanted.filter((track) => track.kind !== "market"), spanS);
  feeds.update(wanted.filter((track) => track.kind === "market"), spanS);
}

// The part after # is never sent to a server; it is taken out of the address bar at once.
function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  link.token = location.hash.slice("#token=".length).replace(/%([0-7][0-9a-f])/gi, (code) => decodeURIComponent(code));
  history.replaceState(null, "", location.pathname);
}

find("#login").onsubmit = (event) => {
  event.preventDefault();
  link.token = find("#login input").value;
  link.needsToken = false;
  event.target.reset();
};
addEventListener("hashchange", takeTokenFromAddress);
document.addEventListener("visibilitychange", redraw);
takeTokenFromAddress();
setInterval(redraw, REDRAW_MS);
link.run();
