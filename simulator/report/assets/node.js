// What the page says of the selected node.

const HEADINGS = new Map(Object.entries({
  sent: "frames sent", received: "copies received", joules: "energy (J)", died_at: "died at (s)",
  projected_death: "projected death (s)", finished_at: "finished at (s)",
}));
const headingOf = (name) => HEADINGS.get(name) ?? name.replaceAll("_", " ");
const cellOf = (name, row) => figure(columns.get(name)[row], name.includes("error") ? 3 : 6);
const stateOf = (row) => (groupOf(row) === 0 ? "up" : groupOf(row) > 0 ? "cut off" : "down");

function describeNow(moment, node) {
  if (node < 0) return "It lies outside the patch that the replay shows.";
  const code = codeAt(moment, node), tolerance = toleranceAt(moment), now = `At ${seconds(times[moment])}`;
  if (code >= UNKNOWN) return code === DOWN ? `${now} it is down.` : `${now} it has no estimate to compare.`;
  const held = sample.track_estimates?.[lastUpTo(sample.track_times, times[moment]) * size + node];
  const verdict = Number.isNaN(tolerance) ? "" : `, ${code <= codeOf(tolerance) ? "within" : "above"} the tolerance of ${figure(tolerance, 3)}`;
  const holds = Number.isFinite(held) ? ` it holds ${figure(held)}, and` : "";
  return `${now}${holds} its error is ${code ? `about ${figure(errorOf(code), 2)}` : "0"}${verdict}.`;
}

function describeLife(row, node) {
  const own = switches.filter((each) => each.node === node), group = groupOf(row);
  const lines = own.length ? [`It ${named(own.map(({ time, kind }) => `${SWITCH_WORDS[kind]} at ${seconds(time)}`), 12)}.`] : [];
  if (group > 0) {
    const others = ids.filter((_, other) => other !== row && groupOf(other) === group);
    lines.push(`It ends cut off from the largest group, ${others.length ? `with ${named(others)}` : "alone"}.`);
  }
  return Number.isNaN(group) ? [...lines, "It is down at the end."] : lines;
}

function describeNode(moment) {
  const { row } = chosen, node = chosenNode(), typed = byId("node").value;
  byId("node").setAttribute("aria-invalid", row < 0 && typed !== "");
  byId("messages").hidden = node < 0;
  if (row < 0) {
    const among = byId("node").dataset.partial ? " among those on this page. nodes.csv has all" : "";
    byId("state").textContent = typed ? `There is no node “${typed}”${among}.` : "Choose a node to see its figures and its messages. Escape clears the choice.";
  } else byId("state").textContent = [describeNow(moment, node), ...describeLife(row, node)].join(" ");
  const terms = row < 0 ? [] : [...columns.keys()].filter((name) => name !== "group" && cellOf(name, row) !== "–");
  byId("own").replaceChildren(...terms.flatMap((name) => [html("dt", {}, headingOf(name)), html("dd", { "data-name": name }, cellOf(name, row))]));
  byId("at-end").hidden = row < 0;
  if (node >= 0) drawSequence(moment, node);
}
