// Draws the part of the lanes that is in view. `view` is the Timeline, which knows the geometry.

const THREAD_COLOURS = 8;
const SHORT_NAMES = {
  read_lock: "rdlock",
  broadcast: "bcast",
  sem_wait: "down",
  sem_post: "up",
  sem_value: "value",
  thread_exit: "exit",
};
const MARKS = {
  take: "M-5.5 -4.5H5.5L0 5.5Z",
  give: "M-5.5 4.5H5.5L0 -5.5Z",
  sync: "M0 -5.5L5.5 0L0 5.5L-5.5 0Z",
  syscall: "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0 -9 0Z",
  context: "M-1.5 -8h3v16h-3Z",
};

function markOf({ kind, name }) {
  if (kind !== "lock") return kind;
  return { lock: "take", read_lock: "take", unlock: "give" }[name] ?? "sync";
}

const threadClass = (thread) => `thread-${thread % THREAD_COLOURS}`;

function drawLanes(view) {
  const { sides, axis } = view.report;
  fill(
    byId("lanes"),
    drawRuler(view),
    sides.map((side) => drawSide(view, side)),
    axis.gaps.map((gap) => drawGap(view, gap)),
  );
}

function drawRuler(view) {
  const every = [1, 2, 5, 10, 20, 50].find(
    (each) => each * view.step >= 36 + 7 * `${view.to}`.length,
  );
  const ticks = [];
  for (let column = view.firstColumn; column <= view.lastColumn; column++) {
    const time = view.report.axis.times[column];
    if (time % every || view.report.axis.columns.get(time) !== column) continue;
    const x = view.x(time);
    const margin = 3.5 * number(time).length;
    ticks.push(
      x > margin && x < view.width - margin && svg("text", { x, y: 12 }, number(time)),
      svg("path", { d: `M${x} ${RULER}V${view.height}` }),
    );
  }
  return svg("g", { class: "ruler" }, ticks);
}

function drawGap(view, { column, steps }) {
  const [x, width] = [view.columnX(column - 0.4), (GAP_COLUMNS - 0.2) * view.step];
  if (x > view.width || x + width < 0) return null;
  const line = (text, y) => svg("text", { x: x + width / 2, y: RULER + y }, text);
  return svg(
    "g",
    { class: "gap" },
    svg("rect", { x, y: RULER, width, height: view.height - RULER - 1, rx: 6 }),
    svg("title", {}, `${count(steps, "step")} of time are summarised here`),
    width > 80 && [line(`+${number(steps)}`, 15), line("summarised", 28)],
  );
}

function drawSide(view, side) {
  const overlaps = ({ start, stop }) => start <= view.to && stop >= view.from;
  const stints = side.stints.filter(overlaps);
  const holds = side.holds.filter((hold) => hold.level < view.levels && overlaps(hold));
  const [from, to] = [view.from, view.to + 1].map((time) =>
    bisect(side.events, (e) => e.time >= time),
  );
  const events = side.events.slice(from, to);
  const idle = (cpu) => svg("path", { class: "idle", d: `M0 ${view.y(side, cpu)}H${view.width}` });
  return svg(
    "g",
    { "data-side": side.label },
    view.chosen.side === side && drawPast(view, view.chosen),
    range(side.cpus).map(idle),
    stints.map((stint) => drawStint(view, side, stint)),
    stints.map((stint) => holds.map((hold) => drawHold(view, side, stint, hold))),
    // An arrow that ends beyond the right edge may still begin in view.
    side.events.slice(from, to + 200).map((event) => drawArrows(view, event)),
    events.map((event) => drawEvent(view, event)),
  );
}

/** Shades each lane up to the last event that happened before the chosen one. */
function drawPast(view, chosen) {
  return chosen.side.lanes.map((lane, cpu) => {
    const last = lane[bisect(lane, (event) => event.id >= chosen.vector[cpu]) - 1];
    const width = last ? clamp(view.x(last.time) + view.step / 2, 0, view.width) : 0;
    const y = view.y(chosen.side, cpu) - view.above;
    return svg("rect", { class: "past", x: 0, y, width, height: view.laneHeight });
  });
}

function drawStint(view, side, { cpu, thread, start, stop }) {
  const [x, width] = view.span(start, stop);
  const y = view.y(side, cpu);
  // The label sits between two columns, where no event can cover it.
  const labelX =
    Math.max(view.x(start), view.columnX(Math.ceil(view.columnAt(0) - 0.25))) + view.step / 2;
  const hasRoom = view.step >= (thread < 10 ? 26 : 40) && labelX + 8 < x + width;
  return svg(
    "g",
    { class: ["stint", threadClass(thread)] },
    svg("title", {}, `thread ${thread}`),
    svg("rect", { x, y: y - 8, width, height: 16, rx: 3 }),
    hasRoom && svg("text", { x: labelX, y: y + 3.5 }, `T${thread}`),
  );
}

/** The part of a hold during which its thread ran on one CPU. */
function drawHold(view, side, stint, hold) {
  const [start, stop] = [Math.max(stint.start, hold.start), Math.min(stint.stop, hold.stop)];
  if (hold.thread !== stint.thread || start >= stop) return null;
  const [x, width] = view.span(start, stop);
  const y = view.y(side, stint.cpu) + 10 + HOLD_ROW * hold.level;
  const labelX = Math.max(x, 0) + 4;
  return svg(
    "g",
    { class: "hold" },
    svg("title", {}, `thread ${hold.thread} holds ${hold.lock}`),
    svg("rect", { x, y, width, height: HOLD_ROW - 1, rx: 3 }),
    svg("text", { x: labelX, y: y + 8.5 }, fitted(hold.lock, x + width - labelX - 1, 9)),
  );
}

function drawArrows(view, effect) {
  return causesOf(effect).map((cause) => {
    if (cause.time > view.to) return null;
    const down = Math.sign(effect.cpu - cause.cpu);
    const [x1, y1] = [view.x(cause.time), view.y(cause.side, cause.cpu)];
    const [x2, y2] = [view.x(effect.time) - 7, view.y(effect.side, effect.cpu) - 5 * down];
    const [bend, lean] = [(x1 + x2) / 2, Math.min(10, (x2 - x1) / 2)];
    const angle = down * 45;
    const isChosen = effect === view.chosen || cause === view.chosen;
    return svg(
      "g",
      { class: ["arrow", isChosen && "chosen"] },
      svg("path", {
        d: `M${x1} ${y1}C${bend} ${y1 + (y2 - y1) * 0.15} ${x2 - 2 * lean} ${y2 - down * 2 * lean} ${x2} ${y2}`,
      }),
      svg("path", {
        class: "head",
        d: "M1 0l-6 -2.8v5.6Z",
        transform: `translate(${x2} ${y2}) rotate(${angle})`,
      }),
    );
  });
}

function drawEvent(view, event) {
  const first = view.report.divergence;
  const isFirst = event.cpu === first?.cpu && event.id === first.id;
  const mark = markOf(event);
  const x = view.x(event.time);
  const hasLabel = view.hasLabels && mark !== "context" && x > 18 && x < view.width - 18;
  const scale = clamp(view.step / 16, 0.45, 1);
  const reach = Math.min(view.step, 24);
  return svg(
    "g",
    {
      class: [
        "event",
        mark,
        isFirst && "first",
        (isFirst || differs(event)) && "differs",
        event.name === "stuck" && "stuck",
      ],
      transform: `translate(${x} ${view.y(event.side, event.cpu)})`,
      "data-event": nameOf(event),
      onclick: () => view.choose(event),
    },
    svg("title", {}, `${nameOf(event)}  ${event.text}\n${placeOf(event)}`),
    svg("rect", { class: "target", x: -reach / 2, y: -12, width: reach, height: 24 }),
    isFirst && svg("circle", { class: "halo", r: 12 }),
    event === view.chosen && svg("circle", { class: "ring", r: isFirst ? 12 : 10 }),
    svg("path", {
      class: "mark",
      d: MARKS[mark],
      transform: `scale(${scale} ${mark === "context" ? 1 : scale})`,
    }),
    hasLabel &&
      svg("text", { y: -14 }, fitted(SHORT_NAMES[event.name] ?? event.name, view.step - 1, 9)),
  );
}

function showLegend({ divergence }) {
  const item = (label, ...shapes) =>
    html("span", {}, svg("svg", { viewBox: "-10 -9 20 18", width: 20, height: 18 }, shapes), label);
  const mark = (name, extra) =>
    svg("g", { class: ["event", name, extra] }, svg("path", { class: "mark", d: MARKS[name] }));
  const box = (name) => svg("rect", { class: name, x: -9, y: -5, width: 18, height: 10, rx: 3 });
  fill(
    byId("legend"),
    item("thread", svg("g", { class: "stint thread-0" }, box())),
    item("switch", mark("context")),
    item("lock", mark("take")),
    item("unlock", mark("give")),
    item("held", svg("g", { class: "hold" }, box())),
    item("other sync", mark("sync")),
    item("syscall", mark("syscall")),
    item(
      "cause",
      svg(
        "g",
        { class: "arrow chosen" },
        svg("path", { d: "M-9 0H5" }),
        svg("path", { class: "head", d: "M9 0l-6 -3v6Z" }),
      ),
    ),
    item("happened before", box("past")),
    divergence && item("differs", mark("sync", "differs")),
  );
}
