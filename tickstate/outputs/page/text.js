// Elements and numbers. Whatever comes from the daemon goes in as text, never as markup.

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), className && { className });
  made.append(...children);
  return made;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const label = (name) => name.replace(/_(bps|s)$/, "").replaceAll("_", " ");
export const unit = (name) => ({ sigma_bps: "bps/√s", _bps: "bps", _per_s: "/s", _s: "s" })[name.match(/^sigma_bps$|_bps$|(_per)?_s$/)?.[0]] ?? "";

const digits = (most) => new Intl.NumberFormat("en", { maximumSignificantDigits: most, roundingPriority: "morePrecision", maximumFractionDigits: 0 });
const [PRICE, ESTIMATE] = [digits(7), digits(3)];
// A price to quote is shown whole.
const EXACT = digits(12);

export function show(name, value) {
  if (value == null) return "–";
  if (Array.isArray(value)) return value.map((item) => show(name, item)).join(Array.isArray(value[0]) ? ", " : "  ");
  if (typeof value === "object") return Object.entries(value).map(([key, item]) => `${key} ${show(name, item)}`).join(", ");
  if (typeof value !== "number") return String(value);
  if (name.endsWith("_bps") && Math.abs(value) >= 0.1) return value.toFixed(2);
  const isEstimate = unit(name) || /^(v?pin|toxicity|pressure|zscore)$/.test(name);
  return (isEstimate ? ESTIMATE : /^(best_)?(bid|ask)s?$/.test(name) ? EXACT : PRICE).format(value + 0);
}
