// The small charts beside the map: the error, a tracked value, and a tracked field.

/** Clears a chart, draws its axes and the present time, and returns the function that makes a path. */
function frame(chart, [low, high], tickWords, title, moment) {
  const [left, right, top, bottom] = [52, chart.getBoundingClientRect().width - 8, 34, 148], end = times[moments - 1] || 1;
  const x = (time) => left + ((right - left) * time) / end;
  const y = (value) => bottom - (bottom - top) * Math.min(Math.max((value - low) / (high - low || 1), 0), 1);
  chart.replaceChildren();
  title.forEach((line, row) => draw(chart, "text", { x: 0, y: 11 + 13 * row }, line));
  for (const value of [low, high]) {
    draw(chart, "line", { class: "rule", x1: left, x2: right, y1: y(value), y2: y(value) });
    draw(chart, "text", { x: left - 4, y: y(value) + 4, "text-anchor": "end" }, tickWords(value));
  }
  for (const [share, anchor] of [[0, "start"], [0.5, "middle"], [1, "end"]]) {
    draw(chart, "text", { x: x(share * end), y: bottom + 15, "text-anchor": anchor }, seconds(share * end, 4));
  }
  draw(chart, "line", { class: "cursor", x1: x(times[moment]), x2: x(times[moment]), y1: top, y2: bottom });
  return (when, values) =>
    values.map((value, k) => (Number.isFinite(value) ? `${Number.isFinite(values[k - 1]) ? "L" : "M"}${x(when[k])} ${y(value)}h0.1` : "")).join("");
}

const worstCodes = Array.from(times, (_, moment) =>
  sample.errors.subarray(moment * size, (moment + 1) * size).reduce((worst, code) => (code < UNKNOWN ? Math.max(worst, code) : worst), -1),
).map((code) => (code < 0 ? UNKNOWN : code));

function drawHistory(moment, node) {
  const codes = node < 0 ? worstCodes : Array.from(times, (_, each) => codeAt(each, node));
  const levels = codes.map((code) => Math.log10(errorOf(code))), allowed = codes.map((_, each) => Math.log10(toleranceAt(each)));
  const [low, high] = extent([...levels, ...allowed]), chart = byId("history");
  const title = [`${node < 0 ? "The worst node's" : "Its"} ${data.relative ? "relative error" : "error, in the unit of the data,"} against time`];
  if (allowed.some(Number.isFinite)) title.push("Dashed: the tolerance");
  const path = frame(chart, [Math.floor(low + 1e-9), Math.ceil(high + 1e-9)], (level) => (level <= LEAST ? "0" : `1e${level}`), title, moment);
  draw(chart, "path", { class: "other", d: path(times, allowed) });
  draw(chart, "path", { class: "curve", d: path(times, levels) });
}

/** At each time, the lowest and the highest estimate, and the truth if all nodes have the same one. */
const course = Array.from(sample.track_times ?? [], (_, k) => {
  const [estimates, truths] = [sample.track_estimates, sample.track_truth].map((all) => all.subarray(k * size, (k + 1) * size));
  const [low, high] = estimates.some(Number.isFinite) ? extent(estimates) : [NaN, NaN];
  return { low, high, truth: truths.find((truth, node) => Number.isFinite(truth) && groupOf(sample.row_of[node]) === 0) ?? NaN };
});

function drawCourse(moment, node) {
  const chart = byId("course"), when = [...sample.track_times], known = course.filter(({ low }) => Number.isFinite(low));
  const ofNode = (all) => when.map((_, k) => all[k * size + node]);
  const truth = node < 0 ? course.map((each) => each.truth) : ofNode(sample.track_truth);
  const title = [`${sample.field_times ? "The field at the nodes" : "The tracked value"}. Band: lowest to highest node`, [node >= 0 && "Line: this node", truth.some(Number.isFinite) && "Dashed: centralized"].filter(Boolean).join(". ")];
  const settled = known.slice(known.length >> 4); // wild first estimates would flatten the rest
  const path = frame(chart, extent([...truth, ...settled.flatMap(({ low, high }) => [low, high])]), (value) => figure(value, 3), title, moment);
  const held = when.filter((_, k) => Number.isFinite(course[k].low));
  const outline = path([...held, ...held.toReversed()], [...known.map(({ low }) => low), ...known.map(({ high }) => high).reverse()]);
  chart.prepend(draw(chart, "path", { class: "band", d: outline }));
  draw(chart, "path", { class: "other", d: path(when, truth) });
  if (node >= 0) draw(chart, "path", { class: "curve", d: path(when, ofNode(sample.track_estimates)) });
}

const fieldRange = extent(sample.field_centralized ?? []);

/** Both fields on one scale for the whole run. A field along a line is drawn as a curve. */
function drawFields(moment) {
  const frameNumber = Math.max(0, lastUpTo(sample.field_times, times[moment])), [low, high] = fieldRange;
  const [, across, up] = sample.field_centralized.shape, cells = across * (up ?? 1);
  for (const name of ["field_estimate", "field_centralized"]) {
    const panel = byId(name), pen = panel.getContext("2d");
    const shares = Array.from(sample[name].subarray(frameNumber * cells, (frameNumber + 1) * cells), (value) => (value - low) / (high - low || 1));
    [panel.width, panel.height] = up ? [across, up] : [300, 240];
    Object.assign(pen, { strokeStyle: "#1f66ad", lineWidth: 2 });
    shares.forEach((share, cell) => {
      if (!up) return pen.lineTo((300 * cell) / (across - 1), 230 - 220 * share);
      pen.fillStyle = Number.isNaN(share) ? NO_VALUE : `rgb(${shade(share)})`;
      pen.fillRect(Math.floor(cell / up), up - 1 - (cell % up), 1, 1);
    });
    pen.stroke();
  }
  const [x0, x1, y0, y1] = Array.from(sample.field_domain, (edge) => figure(edge, 3));
  byId("field-note").textContent =
    `At ${seconds(sample.field_times[frameNumber])}, for x from ${x0} to ${x1}${up ? ` and y from ${y0} to ${y1}` : ""}. ` +
    `The field goes from ${figure(low, 3)} (${up ? "blue" : "bottom"}) to ${figure(high, 3)} (${up ? "orange" : "top"}).`;
}
