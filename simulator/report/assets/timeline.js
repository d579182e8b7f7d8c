// The time line under the slider. It spaces the moments evenly, so that the two line up.

const timeline = byId("timeline"), THUMB = 8, TICK_GAP = 75;
const lineWidth = () => timeline.getBoundingClientRect().width;

/** The moment of a time, with a fraction. */
function momentOf(time) {
  const moment = Math.max(0, lastUpTo(times, time));
  return moment + ((time - times[moment]) / (times[moment + 1] - times[moment]) || 0);
}

/** The spans of time in which the sample lacks some copies. */
const gaps = [];
for (let k = 1; k + 1 < (sample.covered?.length ?? 0); k += 2) {
  if (sample.covered[k] < sample.covered[k + 1]) gaps.push([sample.covered[k], sample.covered[k + 1]]);
}

/** The number with the fewest digits in a span. */
function roundest(low, high) {
  for (let power = Math.ceil(Math.log10(high)); power > -12; power--) {
    for (const step of [10 ** power, 10 ** power / 2]) if (Math.ceil(low / step) * step <= high) return Math.ceil(low / step) * step;
  }
  return low;
}

function drawTimeline() {
  const width = lineWidth(), count = Math.max(1, Math.floor(width / TICK_GAP));
  const x = (time) => THUMB + ((width - 2 * THUMB) * momentOf(time)) / (moments - 1 || 1);
  const bar = (kind, from, to, y, height, words) =>
    draw(draw(timeline, "rect", { class: kind, x: x(from), y, width: Math.max(x(to) - x(from), 1.5), height }), "title", {}, words);
  timeline.replaceChildren();
  for (const [number, from, to] of phases) {
    bar("phase", from, to, 2, 14, `phase ${number}, until ${seconds(to)}`);
    draw(timeline, "line", { class: "cursor", x1: x(from), x2: x(from), y1: 2, y2: 16 });
    if (x(to) - x(from) > 14) draw(timeline, "text", { x: x(from) + 3, y: 13 }, x(to) - x(from) > 56 ? `phase ${number}` : `${number}`);
  }
  for (const [from, to] of gaps) bar("gap", from, to, 36, 6, `gap from ${seconds(from)} to ${seconds(to)}`);
  draw(timeline, "line", { class: "cursor", x1: THUMB, x2: width - THUMB, y1: 44, y2: 44 });
  const timeAt = (share) => {
    const moment = share * (moments - 1), before = Math.floor(moment);
    return times[before] + (moment - before) * ((times[before + 1] ?? times[before]) - times[before]);
  };
  for (let tick = 0; tick < (moments > 1 ? count : 1); tick++) {
    const time = tick && roundest(timeAt((tick - 0.15) / count), timeAt((tick + 0.15) / count));
    draw(timeline, "line", { class: "cursor", x1: x(time), x2: x(time), y1: 44, y2: 49 });
    draw(timeline, "text", { class: "tick", x: x(time), y: 61, "text-anchor": "middle" }, seconds(time));
  }
  // Switches that would overlap share a mark.
  for (const alike of Map.groupBy(switches, (each) => `${Math.round(x(each.time) / 6)} ${each.kind === JOINED}`).values()) {
    const { time, kind } = alike[0], words = describeSwitches(alike), up = kind === JOINED;
    const shape = up ? `M${x(time)} 18l5 8h-10z` : `M${x(time)} 35l5 -8h-10z`;
    const mark = draw(timeline, "path", { class: `switch ${up ? "joined" : "dropped"}`, d: shape, tabindex: 0, role: "button", "aria-label": words });
    draw(mark, "title", {}, words);
    const go = (event) => (event.stopPropagation(), goTo(Math.ceil(momentOf(time))));
    mark.addEventListener("click", go);
    mark.addEventListener("keydown", (event) => event.key === "Enter" && go(event));
  }
}

const SWITCH_WORDS = ["crashed", "came up", "ran out of energy"];
function describeSwitches(listed) {
  const parts = [...Map.groupBy(listed, (each) => each.kind)].map(([kind, alike]) => {
    const [first, last] = [alike[0].time, alike.at(-1).time];
    const when = first === last ? `at ${seconds(first)}` : `from ${seconds(first)} to ${seconds(last)}`;
    return `${alike.length > 1 ? "Nodes" : "Node"} ${named(alike.map((each) => idOf(each.node)))} ${SWITCH_WORDS[kind]} ${when}.`;
  });
  return parts.join(" ");
}

/** The span is rounded outwards, so that the command misses nothing. */
function traceCommand(from, to) {
  const node = chosen.row < 0 ? "" : ` --node=${forShell(ids[chosen.row])}`;
  return html("code", {}, `simulate trace . --since ${Math.floor(from * 1e6) / 1e6} --until ${Math.ceil(to * 1e6) / 1e6}${node}`);
}

function describeMoment(moment) {
  const [now, next] = [times[moment], times[moment + 1] ?? times[moment]];
  const running = phases.filter(([, from, to]) => from <= now && now <= to).map(([number]) => number);
  const recent = switches.filter(({ time }) => time <= now && time > (times[moment - 1] ?? -1));
  byId("clock").textContent = seconds(now);
  byId("scrub").setAttribute("aria-valuetext", seconds(now));
  byId("now").textContent = `${running.length ? `Phase ${named(running)}. ` : ""}${describeSwitches(recent)}`;
  const gap = gaps.find(([from, to]) => from < next && to > now);
  if (gap) byId("gap").replaceChildren(`The sample lacks the messages from ${seconds(gap[0], 7)} to ${seconds(gap[1], 7)}. To see them all: `, traceCommand(...gap));
  else byId("gap").replaceChildren("Every event up to the next moment: ", traceCommand(now, next));
}

function wireTimeline() {
  timeline.addEventListener("click", (event) => {
    const share = (event.clientX - timeline.getBoundingClientRect().left - THUMB) / (lineWidth() - 2 * THUMB);
    goTo(Math.round(Math.min(Math.max(share, 0), 1) * (moments - 1)));
  });
  for (const entry of document.querySelectorAll(".switches")) entry.hidden = !switches.length;
}
