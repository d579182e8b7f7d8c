// The network at one moment, with zoom.

const canvas = byId("map"), view = { zoom: 1, x: 0, y: 0 }; // the centre, from the middle of the network
const FLIGHT = 0.3, MOST_ZOOM = 200, MANY_LINKS = 20_000, MOST_LABELS = 150, MOST_CUT_OFF_LABELS = 30;
const WITHIN = "#1b4f8f", NO_VALUE = "#c3c9d0";
// From each quality up: the colour, the width and the dashes. The map among the plots has the same classes.
const LINK_STYLES = [[0.9, "#b9c2cb", 1.4, []], [0.6, "#8f9aa6", 0.9, [5, 3]], [0, "#8f9aa6", 0.9, [1.5, 3]]];
const bounds = [0, 1].map((axis) => extent(sample.positions.filter((_, k) => k % 2 === axis)));
const radius = () => Math.min(11, Math.max(1.3, (view.zoom * canvas.clientWidth) / Math.sqrt(size) / 6));

function pixelsPerUnit() {
  const [width, height] = bounds.map(([low, high]) => high - low || 1e-9);
  return view.zoom * Math.min((canvas.clientWidth - 40) / width, (canvas.clientHeight - 40) / height);
}

/** A node's position, from the middle of the network. */
function offsetOf(moment, node) {
  const start = 2 * node + (sample.positions.length > 2 * size ? 2 * size * moment : 0);
  return bounds.map(([low, high], axis) => sample.positions[start + axis] - (low + high) / 2);
}

/** Every node's place on the canvas, with y upwards as in the plots. */
function places(moment) {
  const scale = pixelsPerUnit(), [left, top] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
  return Array.from({ length: size }, (_, node) => {
    const [x, y] = offsetOf(moment, node);
    return [left + scale * (x - view.x), top - scale * (y - view.y)];
  });
}

const inSight = ([x, y]) => x > -12 && y > -12 && x < canvas.clientWidth + 12 && y < canvas.clientHeight + 12;
const errorCodes = extent([...new Set(sample.errors)].filter((code) => code > 0 && code < UNKNOWN));

/** How the nodes are coloured now: a colour for each, and the words at the ends of the scale. */
function colouring(moment) {
  const column = columns.get([...columns.keys()][byId("colour").value]);
  if (column) {
    const [low, high] = extent(column), valueOf = (node) => column[sample.row_of[node]];
    const colourOf = (node) => (Number.isFinite(valueOf(node)) ? `rgb(${shade((valueOf(node) - low) / (high - low))})` : NO_VALUE);
    return { colourOf, least: figure(low, 3), most: figure(high, 3), tolerance: NaN };
  }
  const tolerance = toleranceAt(moment), allowed = codeOf(tolerance);
  const high = Number.isNaN(allowed) ? errorCodes[1] : Math.max(codeOf(1), allowed + STEPS);
  const low = Number.isNaN(allowed) ? Math.min(Math.max(errorCodes[0], high - (data.relative ? 6 : 3) * STEPS), high - STEPS) : allowed;
  const colours = Array.from({ length: 256 }, (_, code) =>
    code >= UNKNOWN ? NO_VALUE : code <= allowed ? WITHIN : `rgb(${shade((code - low) / (high - low))})`,
  );
  const least = `${data.relative ? "relative error" : "error, in the unit of the data"}: ${figure(errorOf(low), 1)}`;
  return { colourOf: (node) => colours[codeAt(moment, node)], least, most: figure(errorOf(high), 1), tolerance };
}

function drawMap(moment) {
  const pen = canvas.getContext("2d"), at = places(moment), { colourOf, least, most, tolerance } = colouring(moment);
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  canvas.classList.toggle("zoomed", view.zoom > 1);
  if (sample.field_on_map?.[0] && sample.field_domain.length === 4) drawFieldBehind(pen);
  drawLinks(pen, at, moment);
  drawNodes(pen, at, moment, colourOf);
  drawCopies(pen, at, moment);
  if (chosenNode() >= 0) {
    dot(pen, at[chosenNode()], radius() + 4);
    Object.assign(pen, { strokeStyle: "#c62a23", lineWidth: 2.5 }).stroke();
  }
  [byId("least").textContent, byId("most").textContent] = [least, most];
  byId("within").hidden = Number.isNaN(tolerance);
  byId("within").lastElementChild.textContent = `within the tolerance, ${figure(tolerance, 3)}`;
}

function dot(pen, [x, y], reach) {
  pen.beginPath();
  pen.arc(x, y, reach, 0, 2 * Math.PI);
}

/** The nodes' field, where its sites are the network's own positions. */
function drawFieldBehind(pen) {
  const [x0, x1, y0, y1] = sample.field_domain, scale = pixelsPerUnit();
  const [x, y] = [x0, y1].map((edge, axis) => edge - sample.origin[axis] - (bounds[axis][0] + bounds[axis][1]) / 2);
  pen.globalAlpha = 0.45;
  pen.drawImage(byId("field_estimate"), canvas.clientWidth / 2 + scale * (x - view.x), canvas.clientHeight / 2 - scale * (y - view.y), scale * (x1 - x0), scale * (y1 - y0));
  pen.globalAlpha = 1;
}

function drawLinks(pen, at, moment) {
  const links = (moment === moments - 1 && sample.last_links) || sample.links, seen = at.map(inSight);
  if (links.length > 2 * MANY_LINKS && radius() < 2) return; // they would be slow, and too fine to see
  const styles = LINK_STYLES.map(() => []), thinning = Math.min(1, radius() / 5);
  for (let k = 0; k < links.length; k += 2) {
    const [one, other] = [links[k], links[k + 1]], quality = sample.quality?.[k / 2] ?? 1;
    if (codeAt(moment, one) === DOWN || codeAt(moment, other) === DOWN || (size > 1000 && !seen[one] && !seen[other])) continue;
    styles[LINK_STYLES.findIndex(([least]) => quality >= least)].push(k);
  }
  LINK_STYLES.forEach(([, strokeStyle, width, dashes], style) => {
    Object.assign(pen, { strokeStyle, lineWidth: width * thinning }).setLineDash(dashes);
    for (const k of styles[style]) {
      pen.beginPath();
      pen.moveTo(...at[links[k]]);
      pen.lineTo(...at[links[k + 1]]);
      pen.stroke();
    }
  });
  pen.setLineDash([]);
}

function drawNodes(pen, at, moment, colourOf) {
  const reach = radius(), seen = [...at.keys()].filter((node) => inSight(at[node]));
  const isCutOff = (node) => groupOf(sample.row_of[node]) > 0, isDown = (node) => codeAt(moment, node) === DOWN;
  Object.assign(pen, { strokeStyle: "#1d2733", lineWidth: 1, font: "10px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const node of seen) {
    pen.beginPath();
    if (isCutOff(node)) pen.rect(at[node][0] - reach, at[node][1] - reach, 2 * reach, 2 * reach);
    else dot(pen, at[node], reach);
    pen.fillStyle = isDown(node) ? "white" : colourOf(node);
    pen.fill();
    if (isDown(node) || isCutOff(node)) pen.stroke();
  }
  const roomy = seen.length <= MOST_LABELS && reach >= 8;
  for (const node of roomy ? seen : seen.filter(isCutOff).slice(0, MOST_CUT_OFF_LABELS)) {
    const label = clipped(idOf(node), 12), inside = roomy && pen.measureText(label).width < 2 * reach;
    pen.fillStyle = inside && !isDown(node) && colourOf(node) === WITHIN ? "white" : "#111";
    pen.fillText(label, at[node][0], at[node][1] - (inside ? 0 : reach + 6));
  }
}

/** The copies after a moment set off in their true order, spread over the step to the next moment. */
function drawCopies(pen, at, moment) {
  const first = sample.first_copy[moment], last = sample.first_copy[moment + 1] ?? first;
  const span = sample.arrived[last - 1] - sample.arrived[first] || 1;
  pen.font = "bold 15px system-ui, sans-serif";
  for (let copy = first; copy < last; copy++) {
    const share = ((chosen.position % 1) - ((1 - FLIGHT) * (sample.arrived[copy] - sample.arrived[first])) / span) / FLIGHT;
    if (share <= 0 || share > 1) continue;
    const dropped = sample.cause[copy] >= 0, [from, to] = [at[sample.source[copy]], at[sample.target[copy]]];
    const [x, y] = from.map((value, axis) => value + (to[axis] - value) * (dropped ? Math.min(share, 0.6) : share));
    pen.fillStyle = dropped ? "#c62a23" : "#1d2733";
    if (dropped && share > 0.6) pen.fillText("×", x, y);
    else {
      dot(pen, [x, y], size > 1000 ? 1.3 : 2.2);
      pen.fill();
    }
  }
}

function pan(right, down) {
  const [width, height] = bounds.map(([low, high]) => (view.zoom > 1 ? (high - low) / 2 : 0));
  view.x = Math.max(-width, Math.min(width, view.x + right / pixelsPerUnit()));
  view.y = Math.max(-height, Math.min(height, view.y - down / pixelsPerUnit()));
  drawMap(chosenMoment());
}

/** The point that lies this far from the centre of the canvas stays where it is. */
function zoom(factor, right = 0, down = 0) {
  const grown = Math.min(MOST_ZOOM, Math.max(1, view.zoom * factor)) / view.zoom;
  view.zoom *= grown;
  pan(right * (grown - 1), down * (grown - 1));
}

function centreOnChosen() {
  if (chosenNode() >= 0) [view.x, view.y] = offsetOf(chosenMoment(), chosenNode());
}

function selectNearest(x, y, within) {
  const distances = places(chosenMoment()).map((place) => Math.hypot(place[0] - x, place[1] - y)), [least] = extent(distances);
  select(least <= within ? sample.row_of[distances.indexOf(least)] : -1);
}

function wireMap() {
  let dragged = 0, last = null;
  const zoomIn = () => (centreOnChosen(), zoom(2));
  canvas.addEventListener("pointerdown", (event) => ([dragged, last] = [0, event]));
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons || !last || view.zoom === 1) return;
    const [right, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
    [dragged, last] = [dragged + Math.hypot(right, down), event];
    pan(right, down);
  });
  canvas.addEventListener("click", (event) => dragged < 5 && selectNearest(event.offsetX, event.offsetY, radius() + 15));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && document.activeElement !== canvas) return; // the reader is scrolling past
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
  }, { passive: false });
  const keys = {
    "+": zoomIn, "=": zoomIn, "-": () => zoom(0.5),
    ArrowLeft: () => pan(-60, 0), ArrowRight: () => pan(60, 0), ArrowUp: () => pan(0, -60), ArrowDown: () => pan(0, 60),
    Enter: () => selectNearest(canvas.clientWidth / 2, canvas.clientHeight / 2, Infinity),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  byId("zoom-in").addEventListener("click", zoomIn);
  byId("zoom-out").addEventListener("click", () => zoom(0.5));
  byId("zoom-reset").addEventListener("click", () => zoom(0));
  const choices = [...columns].map(([name, values], index) => !Array.isArray(values) && html("option", { value: index }, `${headingOf(name)}, at the end`));
  byId("colour").append(html("option", { value: "" }, "error, now"), ...choices.filter(Boolean));
  byId("colour").addEventListener("change", () => drawMap(chosenMoment()));
  byId("scale").style.background = `linear-gradient(to right, ${SHADES.map((rgb) => `rgb(${rgb})`)})`;
}
