// The run's data, what the reader has chosen, and the helpers that all parts share.
// Users' text reaches the page only as text nodes, attributes and fillText.

const TYPES = { uint8: Uint8Array, int8: Int8Array, int16: Int16Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

function unpack(packed) {
  if (Array.isArray(packed)) return packed;
  const text = atob(packed.bytes), bytes = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
  return Object.assign(new TYPES[packed.type](bytes.buffer), { shape: packed.shape });
}

const data = JSON.parse(byId("data").textContent);
const { ids, causes, phases } = data;
const sample = Object.fromEntries(Object.entries(data.arrays).map(([name, packed]) => [name, unpack(packed)]));
const columns = new Map(data.columns.map(([name, packed]) => [name, unpack(packed)]));

// A "row" is a node of the table, and a "node" one of the replay, which may hold fewer.
const { times } = sample, moments = times.length, size = sample.row_of.length;
const nodeOf = new Int32Array(ids.length).fill(-1);
sample.row_of.forEach((row, node) => (nodeOf[row] = node));
const idOf = (node) => ids[sample.row_of[node]];
const groupOf = (row) => columns.get("group")[row];

/** `position` lies between two moments only while playing. */
const chosen = { position: 0, row: -1 };
const chosenMoment = () => Math.floor(chosen.position);
const chosenNode = () => nodeOf[chosen.row] ?? -1;

const STEPS = 12, LEAST = -17, UNKNOWN = 254, DOWN = 255; // as in sample.py
const [CRASHED, JOINED, RAN_FLAT] = [0, 1, 2];
const codeAt = (moment, node) => sample.errors[moment * size + node];
const errorOf = (code) => (code >= UNKNOWN ? NaN : 10 ** (code / STEPS + LEAST));
const toleranceAt = (moment) => (data.relative ? (sample.tolerances?.[moment] ?? NaN) : NaN);
const codeOf = (error) => Math.max(0, Math.round(STEPS * (Math.log10(error) - LEAST)));
const switches = Array.from(sample.switch_times ?? [], (time, k) => ({ time, node: sample.switch_nodes[k], kind: sample.switch_kinds[k] }));

/** The last index whose value is at most `limit`, or -1. */
function lastUpTo(sorted, limit) {
  let low = -1, high = sorted.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= limit) low = middle;
    else high = middle;
  }
  return low;
}

function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 1];
}

function figure(value, digits = 6) {
  if (typeof value === "string") return value;
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "–" : `${value < 0 ? "-" : ""}∞`;
  if (Number.isInteger(value) && Math.abs(value) < 1e12) return value.toLocaleString("en");
  const rounded = Number(value.toPrecision(digits));
  return Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e12 ? rounded.toExponential() : rounded.toLocaleString("en", { maximumSignificantDigits: digits });
}
const seconds = (time, digits = 5) => `${figure(time, digits)} s`;
const clipped = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);
const named = (names, most = 6) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${figure(names.length - most)} more` : "");
const forShell = (text) => (/^[\w.:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

const SHADES = [[94, 170, 205], [150, 210, 165], [240, 224, 110], [238, 125, 50]];
function shade(share) {
  const along = Math.min(Math.max(share || 0, 0), 0.9999) * (SHADES.length - 1), [from, to] = SHADES.slice(Math.floor(along));
  return from.map((value, k) => Math.round(value + (to[k] - value) * (along % 1)));
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const draw = (parent, tag, attributes, ...children) =>
  parent.appendChild(filled(document.createElementNS(parent.namespaceURI, tag), attributes, children));
