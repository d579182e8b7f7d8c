"use strict";
// Draws the sample in replay.npz. Users' ids reach the page only through textContent and fillText.

const byId = (id) => document.getElementById(id);
const { ids, causes, tolerance, arrays } = JSON.parse(byId("data").textContent);
const TYPES = { uint8: Uint8Array, int8: Int8Array, int16: Int16Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };
const sample = Object.fromEntries(
  Object.entries(arrays).map(([name, [type, text]]) => {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    return [name, new TYPES[type](bytes.buffer)];
  }),
);

const STEPS = 12, LEAST = -17, UNKNOWN = 254, DOWN = 255; // as in sample.py
const MOMENTS_A_SECOND = 3, FLIGHT = 0.3, MOST_LANES = 12, MOST_ROWS = 26;
const SHADES = [[42, 111, 176], [94, 190, 170], [240, 224, 110], [238, 140, 60]];
const moments = sample.times.length, size = ids.length, smallest = Math.log10(tolerance);
const canvas = byId("map"), scrub = byId("scrub");
let position = 0, selected = -1, playing = false, lastPaint = 0, charted = "";

const decades = (code) => code / STEPS + LEAST;
const codeAt = (moment, node) => sample.errors[moment * size + node];
const seconds = (time, digits = 4) => `${Number(time.toPrecision(digits)).toLocaleString("en", { maximumFractionDigits: 6 })} s`;
const clipped = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

function shade(code) {
  if (code >= UNKNOWN) return code === DOWN ? "white" : "#c3c9d0";
  const along = Math.min(Math.max(1 - decades(code) / smallest, 0), 0.999) * (SHADES.length - 1);
  const [from, to] = SHADES.slice(Math.floor(along));
  return `rgb(${from.map((value, k) => Math.round(value + (to[k] - value) * (along % 1)))})`;
}
const colours = Array.from({ length: 256 }, (_, code) => shade(code));

const bounds = [0, 1].map((axis) => {
  const values = sample.positions.filter((_, k) => k % 2 === axis);
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
});
const radius = () => Math.min(11, Math.max(1.6, canvas.clientWidth / Math.sqrt(size) / 6));

/** Every node's place on the canvas. */
function places(moment) {
  const [width, height] = bounds.map(([low, high]) => high - low), margin = 2 * radius() + 30;
  const scale = Math.min((canvas.clientWidth - margin) / (width || 1e-9), (canvas.clientHeight - margin) / (height || 1e-9));
  const start = sample.positions.length > 2 * size ? 2 * size * moment : 0;
  return ids.map((_, node) => [
    canvas.clientWidth / 2 + scale * (sample.positions[start + 2 * node] - bounds[0][0] - width / 2),
    canvas.clientHeight / 2 - scale * (sample.positions[start + 2 * node + 1] - bounds[1][0] - height / 2),
  ]);
}

function dot(pen, [x, y], reach) {
  pen.beginPath();
  pen.arc(x, y, reach, 0, 2 * Math.PI);
}

function drawMap(moment) {
  const pen = canvas.getContext("2d"), at = places(moment), reach = radius();
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.strokeStyle = "#dde2e8";
  for (let k = 0; k < sample.links.length; k += 2) {
    pen.beginPath();
    pen.moveTo(...at[sample.links[k]]);
    pen.lineTo(...at[sample.links[k + 1]]);
    pen.stroke();
  }
  Object.assign(pen, { strokeStyle: "#66727f", font: "10px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  at.forEach((place, node) => {
    dot(pen, place, reach);
    pen.fillStyle = colours[codeAt(moment, node)];
    pen.fill();
    if (codeAt(moment, node) === DOWN) pen.stroke();
  });
  pen.fillStyle = "#111";
  if (size <= 100) at.forEach((place, node) => pen.fillText(clipped(ids[node], 10), ...place));
  drawCopies(pen, at, moment);
  if (selected >= 0) {
    dot(pen, at[selected], reach + 4);
    Object.assign(pen, { strokeStyle: "#1d2733", lineWidth: 2 });
    pen.stroke();
  }
}

/** The copies after a moment set off in their true order, spread over the step to the next moment. */
function drawCopies(pen, at, moment) {
  const first = sample.first_copy[moment], last = sample.first_copy[moment + 1] ?? first;
  const span = sample.arrived[last - 1] - sample.arrived[first] || 1;
  for (let copy = first; copy < last; copy++) {
    const share = ((position % 1) - ((1 - FLIGHT) * (sample.arrived[copy] - sample.arrived[first])) / span) / FLIGHT;
    if (share <= 0 || share > 1) continue;
    const dropped = sample.cause[copy] >= 0, [from, to] = [at[sample.source[copy]], at[sample.target[copy]]];
    const [x, y] = from.map((value, axis) => value + (to[axis] - value) * (dropped ? Math.min(share, 0.6) : share));
    pen.fillStyle = dropped ? "#d6322b" : "#1d2733";
    if (dropped && share > 0.6) {
      pen.font = "bold 15px system-ui, sans-serif";
      pen.fillText("×", x, y);
    } else {
      dot(pen, [x, y], size > 1000 ? 1.3 : 2.2);
      pen.fill();
    }
  }
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(byId("history").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function drawHistory(moment) {
  const chart = byId("history"), end = sample.times[moments - 1] || 1;
  const known = [...sample.times.keys()].filter((each) => codeAt(each, selected) < UNKNOWN);
  const levels = known.map((each) => decades(codeAt(each, selected)));
  const [low, high] = [Math.floor(Math.min(smallest, ...levels)), Math.ceil(Math.max(0, ...levels))];
  const x = (each) => 44 + (386 * sample.times[each]) / end, y = (level) => 8 + (102 * (high - level)) / (high - low);
  for (const level of [low, high]) {
    add(chart, "line", { class: "rule", x1: 44, x2: 430, y1: y(level), y2: y(level) });
    add(chart, "text", { x: 40, y: y(level) + 3, "text-anchor": "end" }, level === LEAST ? "0" : `1e${level}`);
  }
  add(chart, "polyline", { class: "curve", points: known.map((each, k) => [x(each), y(levels[k])]).join(" ") });
  add(chart, "line", { class: "own", x1: x(moment), x2: x(moment), y1: 8, y2: 110 });
  add(chart, "text", { x: 44, y: 124 }, "its error from 0 s");
  add(chart, "text", { x: 430, y: 124, "text-anchor": "end" }, `to ${seconds(end)}`);
}

/** The selected node's messages from this moment on, or its last ones, as arrows between lifelines. */
function drawSequence(moment) {
  const chart = byId("sequence"), other = (copy) => sample.source[copy] + sample.target[copy] - selected;
  const own = [...sample.cause.keys()].filter((copy) => sample.source[copy] === selected || sample.target[copy] === selected);
  const messages = [...new Set(own.map((copy) => sample.message[copy]))];
  const earlier = new Set(own.filter((copy) => copy < sample.first_copy[moment]).map((copy) => sample.message[copy])).size;
  const rows = messages.slice(Math.max(0, Math.min(earlier, messages.length - MOST_ROWS))).slice(0, MOST_ROWS);
  const shown = own.filter((copy) => rows.includes(sample.message[copy]));
  if (!shown.length) add(chart, "text", { x: 44, y: 30 }, "The sample holds none of its messages.");
  const lanes = [...new Set(shown.map(other))].sort((a, b) => a - b);
  lanes.splice(lanes.length >> 1, 0, ...shown.slice(0, 1).map(() => selected));
  const x = (node) => 62 + (304 * (lanes.indexOf(node) + 0.5)) / lanes.length;
  lanes.forEach((node, lane) => {
    add(chart, "line", { class: node === selected ? "own" : "rule", x1: x(node), x2: x(node), y1: 30, y2: 418 });
    const height = lanes.length > MOST_LANES / 2 && lane % 2 ? 13 : 25;
    add(chart, "text", { x: x(node), y: height, "text-anchor": "middle" }, clipped(ids[node], lanes.length > MOST_LANES ? 5 : 9));
  });
  rows.forEach((message, row) => {
    const y = 42 + row * 14.6, copies = shown.filter((copy) => sample.message[copy] === message);
    // A broadcast is one line: the drops go beneath, so that it is black as far as it was heard.
    for (const copy of copies.toSorted((a, b) => sample.cause[b] - sample.cause[a])) {
      const [from, to] = [x(sample.source[copy]), x(sample.target[copy])], back = Math.sign(from - to) * 6;
      const cause = causes[sample.cause[copy]], arrow = add(chart, "g", { class: cause ? "dropped" : "received" });
      add(arrow, "title", {}, `message ${message}: ${cause ?? "received"}, after ${seconds(sample.latency[copy], 3)}`);
      add(arrow, "line", { x1: from, x2: to + back / 2, y1: y, y2: y });
      add(arrow, "path", { d: cause ? `M${to} ${y - 4}l${back} 8m0 -8l${-back} 8` : `M${to} ${y}l${back} -3v6z` });
    }
    const lost = [...new Set(copies.map((copy) => causes[sample.cause[copy]]).filter(Boolean))];
    add(add(chart, "g", { class: "dropped" }), "text", { x: 370, y: y + 3 }, lost.length > 1 ? `${lost[0]}, …` : (lost[0] ?? ""));
    add(chart, "text", { x: 60, y: y + 3, "text-anchor": "end" }, seconds(sample.arrived[copies[0]], 6));
  });
}

function describe(moment) {
  if (selected < 0) return "Choose a node to see its error and its messages.";
  const code = codeAt(moment, selected);
  if (code >= UNKNOWN) return code === DOWN ? "It is down." : "It has no estimate to compare.";
  return `Its error is ${code ? `about ${(10 ** decades(code)).toExponential(0)}` : "0"}.`;
}

function paint() {
  const moment = Math.floor(position);
  scrub.value = position;
  byId("clock").textContent = seconds(sample.times[moment]);
  drawMap(moment);
  if (charted === `${selected} ${moment}`) return;
  charted = `${selected} ${moment}`;
  byId("state").textContent = describe(moment);
  byId("history").replaceChildren();
  byId("sequence").replaceChildren();
  if (selected >= 0) {
    drawHistory(moment);
    drawSequence(moment);
  }
}

function step(now) {
  if (!playing) return;
  position = Math.min(position + (MOMENTS_A_SECOND * Math.max(now - lastPaint, 0)) / 1000, moments - 1);
  lastPaint = now;
  paint();
  if (position < moments - 1) requestAnimationFrame(step);
  else setPlaying(false);
}

function setPlaying(wanted) {
  playing = wanted;
  byId("play").textContent = playing ? "Pause" : "Play";
  if (!playing) return;
  if (position >= moments - 1) position = 0;
  lastPaint = performance.now();
  requestAnimationFrame(step);
}

byId("play").addEventListener("click", () => setPlaying(!playing));
scrub.addEventListener("input", () => {
  position = Number(scrub.value);
  paint();
});
canvas.addEventListener("click", (click) => {
  const distances = places(Math.floor(position)).map(([x, y]) => Math.hypot(x - click.offsetX, y - click.offsetY));
  selected = distances.indexOf(Math.min(...distances));
  byId("node").value = ids[selected];
  paint();
});
byId("node").addEventListener("input", () => {
  selected = ids.indexOf(byId("node").value);
  paint();
});
addEventListener("resize", paint);

scrub.max = moments - 1;
byId("least").textContent = `≤ ${tolerance.toExponential(0)}`;
byId("scale").style.background = `linear-gradient(to right, ${SHADES.map((rgb) => `rgb(${rgb})`)})`;
paint();
