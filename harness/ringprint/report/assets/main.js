// Puts the page together, and listens to the keyboard.

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}

/** Where each key leads from an event, if anywhere. */
function moves({ sides, divergence }) {
  const lanes = sides.flatMap((side) => side.lanes).filter((lane) => lane.length);
  const laneOf = (event) => event.side.lanes[event.cpu];
  const along = (by) => (event) => laneOf(event)[laneOf(event).indexOf(event) + by];
  const across = (by) => (event) =>
    nearest(lanes[lanes.indexOf(laneOf(event)) + by] ?? [], event.time);
  return {
    arrowleft: along(-1),
    arrowright: along(1),
    arrowup: across(-1),
    arrowdown: across(1),
    home: (event) => event.side.events[0],
    end: (event) => event.side.events.at(-1),
    c: (event) => causesOf(event)[0] ?? along(-1)(event),
    s: twinOf,
    d: () => divergence,
  };
}

function startTimeline(report, choose) {
  const timeline = new Timeline(report, choose);
  const side = report.sides.find((each) => each.events.length);
  const [start, end] = [side.events[0], side.events.at(-1)];
  const jumps = [
    ["Start", start],
    ["First divergence", report.divergence],
    ...report.chosen.map((event) => [nameOf(event), event]),
    ["End", end],
  ];
  fill(
    byId("jumps"),
    jumps.map(([label, event]) => event && button(label, () => choose(event))),
  );
  timeline.start(report.chosen[0] ?? report.divergence ?? (endedWell(side) ? start : end));
  showEvent(timeline.chosen, choose);

  const move = moves(report);
  addEventListener("keydown", (press) => {
    const key = press.key.toLowerCase();
    // Outside the timeline and the inspector, keys that scroll are left to do so.
    const isMine = key.length === 1 || press.target.closest("#timeline, #inspector");
    if (!isMine || press.ctrlKey || press.metaKey || press.altKey) return;
    if (key in move) choose(move[key](timeline.chosen) ?? timeline.chosen, { show: true });
    else if ("+=-".includes(key)) timeline.zoom(key === "-" ? -1 : 1);
    else return;
    press.preventDefault();
  });
  byId("scroller").focus({ preventScroll: true });
  return timeline;
}

const report = await loadReport();
let timeline;

function choose(event, { show = false } = {}) {
  timeline.select(event);
  showEvent(event, choose);
  byId("scroller").focus({ preventScroll: true });
  if (show) timeline.reveal();
}

byId("theme").addEventListener("click", switchTheme);
document.querySelector("main").hidden = false;
document.body.classList.toggle("alone", report.sides.length === 1);
showSubject(report);
showVerdict(report, choose);
showTree(report);
showRuns(report);
if (report.axis.times.length) timeline = startTimeline(report, choose);
else document.body.classList.add("eventless");
