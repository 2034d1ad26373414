// The connection to the daemon, and the daemon's clock.

const RETRY_MS = 1000;
const CATALOGUE_EVERY_MS = 5000;
// Every signal is repeated within 5 s, so a longer silence is a dead line.
const SILENCE_MS = 7000;
// How fast two clocks may run apart before it is taken for delay.
const DRIFT = 2e-4;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const hex = (text) => [...new TextEncoder().encode(text)].map((byte) => byte.toString(16).padStart(2, "0")).join("");

export class Link {
  isConnected = false;
  needsToken = false;
  heardMs = null;
  #offsetS = null;
  #socket = null;
  #catalogueText = "";

  constructor(onCatalogue, onSignal) {
    Object.assign(this, { onCatalogue, onSignal });
  }

  // The daemon's time, mapped by the quickest signal seen: one that waited has less time left.
  get nowS() {
    return this.#offsetS == null ? null : performance.now() / 1000 + this.#offsetS;
  }

  get token() {
    return sessionStorage.getItem("token");
  }

  set token(token) {
    // What a header cannot carry cannot be the token.
    sessionStorage.setItem("token", token.trim().replace(/[^ -~]/g, "?"));
  }

  async run() {
    for (let askedMs = 0; ; await sleep(RETRY_MS)) {
      if (this.#socket && performance.now() - Math.max(this.heardMs, this.#socket.madeMs) > SILENCE_MS) this.#drop();
      if (this.#socket && performance.now() - askedMs < CATALOGUE_EVERY_MS) continue;
      askedMs = performance.now();
      const isAnswered = await this.#readCatalogue().catch(() => false);
      if (isAnswered && !this.#socket) this.#open();
    }
  }

  async #readCatalogue() {
    const headers = this.token ? { Authorization: `Bearer ${this.token}` } : {};
    const reply = await fetch("v1/catalogue", { headers, signal: AbortSignal.timeout(CATALOGUE_EVERY_MS) });
    this.needsToken = reply.status === 401;
    if (!reply.ok) return false;
    const text = await reply.text();
    if (text !== this.#catalogueText) this.onCatalogue(JSON.parse((this.#catalogueText = text)));
    return true;
  }

  #open() {
    const url = new URL("v1/stream?viewer", location.href).href.replace(/^http/, "ws");
    const socket = new WebSocket(url, ["tickstate", ...(this.token ? [`token.${hex(this.token)}`] : [])]);
    this.#socket = Object.assign(socket, { madeMs: performance.now() });
    socket.onclose = () => this.#drop();
    socket.onmessage = ({ data }) => {
      const [signal, nowMs] = [JSON.parse(data), performance.now()];
      const known = this.isConnected ? this.#offsetS - (DRIFT * (nowMs - this.heardMs)) / 1000 : -Infinity;
      this.#offsetS = Math.max(known, signal.ts_ns / 1e9 - nowMs / 1000);
      [this.isConnected, this.heardMs] = [true, nowMs];
      this.onSignal(signal);
    };
  }

  #drop() {
    Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
    [this.#socket, this.isConnected] = [null, false];
  }
}
