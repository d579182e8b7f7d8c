// Ties the parts together: the time, the selection, and playing.

const MOMENTS_A_SECOND = 3, scrub = byId("scrub");
let nextFrame = 0, described = "";

function paint() {
  const moment = chosenMoment(), node = chosenNode(), state = `${moment} ${chosen.row} ${byId("node").value}`;
  scrub.value = moment;
  if (sample.field_times && described !== state) drawFields(moment);
  drawMap(moment);
  if (described === state) return;
  described = state;
  describeMoment(moment);
  describeNode(moment);
  drawHistory(moment, node);
  if (sample.track_times) drawCourse(moment, node);
  markChosenRow();
}

function goTo(moment) {
  chosen.position = moment;
  paint();
}

function select(row) {
  byId("node").value = ids[row] ?? "";
  chosen.row = row;
  paint();
}

function selectTyped() {
  const typed = byId("node").value;
  chosen.row = ids.includes(typed) ? ids.indexOf(typed) : ids.indexOf(typed.trim());
  if (view.zoom > 1) centreOnChosen();
  paint();
}

function play(since) {
  byId("play").textContent = "Pause";
  nextFrame = requestAnimationFrame((now) => {
    goTo(Math.min(chosen.position + (MOMENTS_A_SECOND * Math.max(now - since, 0)) / 1000, moments - 1));
    if (chosen.position < moments - 1) play(now);
    else pause();
  });
}

function pause() {
  cancelAnimationFrame(nextFrame);
  nextFrame = 0;
  byId("play").textContent = "Play";
}

/** After Back, a browser may have put old values into the controls. They are read anew, so that all agree. */
function refresh() {
  [described, chosen.position] = ["", Number(scrub.value)];
  drawTimeline();
  selectTyped();
}

byId("play").addEventListener("click", () => {
  if (nextFrame) return pause();
  if (chosen.position >= moments - 1) chosen.position = 0;
  play(performance.now());
});
scrub.addEventListener("input", () => goTo(Number(scrub.value)));
byId("node").addEventListener("input", selectTyped);
addEventListener("click", ({ target }) => {
  if (target.dataset?.node === undefined) return;
  byId("node").value = target.dataset.node;
  selectTyped();
  byId("node").scrollIntoView({ block: "center" });
});
addEventListener("keydown", (event) => event.key === "Escape" && !byId("enlarged").open && select(-1));
addEventListener("resize", refresh);
addEventListener("pageshow", () => (refresh(), arrangeRows()));
addEventListener("pagehide", pause);
wireMap();
wireTimeline();
wireMessages();
wireTable();
