// The selected node's messages, as arrows between lifelines. Each copy has a mark of its own, which nothing covers.

const sequence = byId("sequence"), MOST_MESSAGES = 24, ROW = 20, LEAST_LANE = 20, MARGIN = 78, TOP = 52;
const HINT = "Point at an arrowhead or a cross, or reach it with Tab and the arrow keys, to see what became of that copy.";

/** Rows of copies: one for each message, and another whenever it comes to the same receiver again. */
function rowsOf(node) {
  const rows = [], latest = new Map();
  for (let copy = 0; copy < sample.cause.length; copy++) {
    if (sample.source[copy] !== node && sample.target[copy] !== node) continue;
    const key = `${sample.source[copy]} ${sample.message[copy]}`, row = latest.get(key);
    if (row && !row.some((other) => sample.target[other] === sample.target[copy])) row.push(copy);
    else rows.push(latest.set(key, [copy]).get(key));
  }
  return rows;
}

function describeCopy(copy) {
  const [name, words] = causes[sample.cause[copy]] ?? [], when = seconds(sample.arrived[copy], 8);
  const fate = name ? `dropped at ${when}, as ${words || "the radio chose"} (${name})` : `received at ${when}, after ${seconds(sample.latency[copy], 3)}`;
  return `Message ${sample.message[copy]}, from node ${idOf(sample.source[copy])} to node ${idOf(sample.target[copy])}: ${fate}.`;
}

function drawSequence(moment, node) {
  const all = rowsOf(node), earlier = all.filter((row) => row[0] < sample.first_copy[moment]).length;
  const rows = all.slice(Math.max(0, Math.min(earlier, all.length - MOST_MESSAGES))).slice(0, MOST_MESSAGES);
  const lanes = [...new Set(rows.flat().map((copy) => sample.source[copy] + sample.target[copy] - node))].sort((a, b) => a - b);
  lanes.splice(lanes.length >> 1, 0, node);
  const lane = Math.min(110, Math.max(LEAST_LANE, (sequence.parentElement.clientWidth - MARGIN - 20) / lanes.length));
  const x = (each) => MARGIN + lane * (lanes.indexOf(each) + 0.5), height = TOP + ROW * rows.length;
  sequence.replaceChildren();
  Object.assign(sequence.style, { width: `${MARGIN + 20 + lane * lanes.length}px`, height: `${rows.length ? height : 0}px` });
  byId("copy").textContent = rows.length ? HINT : "The sample holds none of its messages.";
  for (const each of lanes) {
    draw(sequence, "line", { class: each === node ? "cursor" : "rule", x1: x(each), x2: x(each), y1: TOP - 8, y2: height });
    const slant = lane < 60 ? { transform: `rotate(-50 ${x(each)} ${TOP - 12})` } : { "text-anchor": "middle" };
    draw(sequence, "text", { x: x(each), y: TOP - 12, ...slant }, clipped(idOf(each), 8));
  }
  rows.forEach((copies, row) => {
    const y = TOP + ROW * (row + 0.5);
    draw(sequence, "text", { x: MARGIN - 4, y: y + 4, "text-anchor": "end" }, seconds(sample.arrived[copies[0]], 7));
    const [before, now] = [sample.arrived[rows[row - 1]?.[0]], sample.arrived[copies[0]]];
    if (gaps.some(([from, to]) => from < now && to > before)) draw(sequence, "rect", { class: "gap", x: 0, y: y - ROW / 2 - 1, width: MARGIN, height: 2 });
    // A broadcast is one line. The drops go beneath, so that it is black as far as it was heard.
    for (const copy of copies.toSorted((a, b) => sample.cause[b] - sample.cause[a])) {
      draw(sequence, "line", { class: sample.cause[copy] < 0 ? "received" : "dropped", x1: x(sample.source[copy]), x2: x(sample.target[copy]), y1: y, y2: y });
    }
    for (const copy of copies.toSorted((a, b) => x(sample.target[a]) - x(sample.target[b]))) {
      drawCopy(copy, row, x(sample.source[copy]), x(sample.target[copy]), y);
    }
  });
  sequence.querySelector(".copy")?.setAttribute("tabindex", 0);
}

function drawCopy(copy, row, from, to, y) {
  const dropped = sample.cause[copy] >= 0, words = describeCopy(copy), back = Math.sign(from - to) * 8;
  const mark = draw(sequence, "g", { class: `copy ${dropped ? "dropped" : "received"}`, tabindex: -1, role: "img", "aria-label": words, "data-row": row });
  draw(mark, "title", {}, words);
  draw(mark, "rect", { x: to - LEAST_LANE / 2, y: y - ROW / 2, width: LEAST_LANE, height: ROW });
  draw(mark, "path", { d: dropped ? `M${to - 4} ${y - 4}l8 8m0 -8l-8 8` : `M${to} ${y}l${back} -3.5v7z` });
  const tell = () => byId("copy").replaceChildren(`${words} At every receiver: `, html("code", {}, `simulate trace . --message ${sample.message[copy]}`));
  for (const event of ["pointermove", "focus", "click"]) mark.addEventListener(event, tell);
}

function wireMessages() {
  byId("messages").addEventListener("keydown", (event) => {
    const marks = [...sequence.querySelectorAll(".copy")], here = marks.indexOf(event.target);
    if (here < 0) return;
    const inRow = (step) => marks.find((mark) => Number(mark.dataset.row) === Number(event.target.dataset.row) + step);
    const next = { ArrowRight: marks[here + 1], ArrowLeft: marks[here - 1], ArrowDown: inRow(1), ArrowUp: inRow(-1) }[event.key];
    if (!next) return;
    event.preventDefault();
    for (const mark of marks) mark.setAttribute("tabindex", mark === next ? 0 : -1);
    next.focus();
  });
}
