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
    (each) => each * view.step >= 36 + 7 * `${Math.ceil(view.to)}`.length,
  );
  const ticks = [];
  for (const time of view.report.axis.between(view.from, view.to)) {
    if (time % every) continue;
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
  const holds = side.holds.filter(overlaps);
  const events = (to) => side.lanes.flatMap((lane) => lane.between(view.from, to));
  const steps = side.steps.filter((step) => step.lane);
  const idle = (lane) => svg("path", { class: "idle", d: `M0 ${view.y(lane)}H${view.width}` });
  return svg(
    "g",
    { "data-side": side.label },
    view.chosen.side === side && !view.chosen.isStep && drawPast(view, view.chosen),
    side.lanes.map(idle),
    side.stints.filter(overlaps).map((stint) => drawStint(view, side, stint)),
    holds.map((hold) => hold.level < MOST_HOLD_ROWS && drawHold(view, side, hold)),
    side.lanes.map((lane) => drawFurtherHolds(view, lane, holds)),
    // An arrow that ends beyond the right edge may still begin in view.
    events(view.to + 100).map((event) => drawArrows(view, event)),
    steps.map((step) => drawConflicts(view, step)),
    events(view.to).map((event) => drawEvent(view, event)),
    steps.map((step) => step.time >= view.from && step.time <= view.to && drawStep(view, step)),
  );
}

/** Shades each lane up to the last event that happened before the chosen one. */
function drawPast(view, chosen) {
  return chosen.side.lanes.map((lane) => {
    const last = lane.at(bisect(lane.ids, (id) => id >= chosen.vector[lane.cpu]) - 1);
    const width = last ? clamp(view.x(last.time) + view.step / 2, 0, view.width) : 0;
    const y = view.y(lane) - view.above;
    return svg("rect", { class: "past", x: 0, y, width, height: view.laneHeight(lane) });
  });
}

function drawStint(view, side, { cpu, thread, start, stop }) {
  const [x, width] = view.span(start, stop);
  const y = view.y(side.lanes[cpu]);
  const isSlice = thread < 0;
  // The label sits between two columns, where no event can cover it.
  const { axis } = view.report;
  const isFree = (time, at, times) =>
    view.x(time) > -view.step / 4 && Number.isInteger(time) && times[at + 1] === time + 1;
  const free = axis.between(Math.max(start, view.from), Math.min(stop, view.to)).find(isFree);
  const labelX = free === undefined ? Infinity : view.x(free) + view.step / 2;
  const hasRoom = view.step >= (thread < 10 ? 26 : 40) && labelX + 8 < x + width;
  return svg(
    "g",
    { class: ["stint", threadClass(isSlice ? cpu : thread)] },
    svg("title", {}, isSlice ? `vCPU ${cpu} runs` : `thread ${thread}`),
    svg("rect", { x, y: y - 8, width, height: 16, rx: 3 }),
    hasRoom && !isSlice && svg("text", { x: labelX, y: y + 3.5 }, `T${thread}`),
  );
}

/** Under the lane in which it was taken, whether or not its thread still runs there. */
function drawHold(view, side, hold) {
  const [x, width] = view.span(hold.start, hold.stop);
  const y = view.y(side.lanes[hold.cpu]) + 10 + HOLD_ROW * hold.level;
  const [labelX, taking] = [Math.max(x, 0) + 4, side.event(hold.cpu, hold.id)];
  const room = x + width - labelX - 1;
  const whole = `thread ${hold.thread} holds ${hold.lock}${taking?.file ? `, taken at ${shortPlaceOf(taking)}` : ""}`;
  const label = [whole, `T${hold.thread} ${hold.lock}`].find(
    (text) => fitted(text, room, 9) === text,
  );
  return svg(
    "g",
    { class: "hold", onclick: () => taking && view.choose(taking) },
    svg("title", {}, whole),
    svg("rect", { x, y, width: Math.max(width, 3), height: HOLD_ROW - 1, rx: 3 }),
    svg("text", { x: labelX, y: y + 8.5 }, label ?? fitted(hold.lock, room, 9)),
  );
}

function drawFurtherHolds(view, lane, holds) {
  const { length } = holds.filter(({ cpu, level }) => cpu === lane.cpu && level >= MOST_HOLD_ROWS);
  const y = view.y(lane) + 18.5 + HOLD_ROW * MOST_HOLD_ROWS;
  const text = `and ${number(length)} more, which the chosen event lists`;
  return length > 0 && svg("text", { class: "further", x: 4, y }, text);
}

function drawArrows(view, effect) {
  const arrow = (cause) => {
    const down = Math.sign(effect.cpu - cause.cpu);
    const [x1, y1] = [view.x(cause.time), view.y(cause.lane)];
    const [x2, y2] = [view.x(effect.time) - 7, view.y(effect.lane) - 5 * down];
    const curve = [x1, y1, (x1 + x2) / 2, y1 + (y2 - y1) * 0.15, x2, y2];
    return drawArrow(view, curve, down, [cause, effect].includes(view.chosen) && "chosen");
  };
  return causesOf(effect).map((cause) => cause.time <= view.to && arrow(cause));
}

/** They leave a step by its upper or lower edge, so as not to run along its lane. */
function drawConflicts(view, step) {
  const arrow = (earlier) => {
    const down = Math.sign(step.lane.cpu - earlier.lane.cpu);
    const [leaving, arriving] = down ? [down, down] : [1, -1];
    const reach = (each) => Math.max(stepWidth(view, each) / 2 - 9, 0);
    const [x1, y1] = [view.x(earlier.time) + reach(earlier), view.y(earlier.lane) + 9 * leaving];
    const [x2, y2] = [view.x(step.time) - reach(step), view.y(step.lane) - 10 * arriving];
    const curve = [x1, y1, x1 + Math.min(16, (x2 - x1) / 2), y1 + 16 * leaving, x2, y2];
    return drawArrow(
      view,
      curve,
      arriving,
      "conflict",
      [earlier, step].includes(view.chosen) && "chosen",
    );
  };
  const isInView = (earlier) => earlier.lane && earlier.time <= view.to && step.time >= view.from;
  return step.conflicts.filter(isInView).map(arrow);
}

/** From one point, by way of a second, to a third at which it arrives going `down` or up. */
function drawArrow(view, [from, y1, bend, bendY, to, y2], down, ...kinds) {
  // A browser draws a curve of millions of pixels slowly.
  const [x1, bendX, x2] = [from, bend, to].map((x) => clamp(x, -4 * view.width, 5 * view.width));
  const lean = Math.min(20, x2 - x1);
  return svg(
    "g",
    { class: ["arrow", ...kinds] },
    svg("path", {
      d: `M${x1} ${y1}C${bendX} ${bendY} ${x2 - lean} ${y2 - down * lean} ${x2} ${y2}`,
    }),
    svg("path", {
      class: "head",
      d: "M1 0l-6 -2.8v5.6Z",
      transform: `translate(${x2} ${y2}) rotate(${down * 45})`,
    }),
  );
}

const stepWidth = (view, step) => Math.min(step.columns * view.step - 4, step.pixels);

/** A line of the story: its number and, for an access, what it read or wrote and where. */
function drawStep(view, step) {
  const width = Math.max(stepWidth(view, step), 3);
  const where = `${step.actor === "thread" ? "T" : "vCPU "}${step.thread} ${shortPlaceOf(step)}`;
  const isWhole = width === step.pixels;
  return svg(
    "g",
    {
      class: [
        "step",
        step.isAccess && "access",
        step.isDecisive && "decisive",
        step === view.chosen && "chosen",
      ],
      transform: `translate(${view.x(step.time)} ${view.y(step.lane)})`,
      "data-step": step.number,
      onclick: () => view.choose(step),
    },
    svg(
      "title",
      {},
      `step ${step.number}: ${step.actor} ${step.thread} ${step.text}\n${placeOf(step)}`,
    ),
    svg("rect", { x: -width / 2, y: -9, width, height: 18, rx: step.isAccess ? 4 : 9 }),
    svg("text", { y: 3.5 }, isWhole ? step.label : fitted(step.label, width - 4, STEP_FONT)),
    step.isAccess &&
      view.hasLabels &&
      svg("text", { class: "where", y: -14 }, fitted(where, width, 9)),
  );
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
        event.isLaunchers && "launcher",
      ],
      transform: `translate(${x} ${view.y(event.lane)})`,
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

function showLegend({ divergence, sides }) {
  const { hasSlices, steps } = sides[0];
  const isTold = steps.some((step) => step.lane);
  const item = (label, ...shapes) =>
    html("span", {}, svg("svg", { viewBox: "-10 -9 20 18", width: 20, height: 18 }, shapes), label);
  const mark = (name, extra) =>
    svg("g", { class: ["event", name, extra] }, svg("path", { class: "mark", d: MARKS[name] }));
  const box = (name) => svg("rect", { class: name, x: -9, y: -5, width: 18, height: 10, rx: 3 });
  const arrow = (kind) =>
    svg(
      "g",
      { class: ["arrow", kind] },
      svg("path", { d: "M-9 0H5" }),
      svg("path", { class: "head", d: "M9 0l-6 -3v6Z" }),
    );
  fill(
    byId("legend"),
    item(hasSlices ? "runs" : "thread", svg("g", { class: "stint thread-0" }, box())),
    item("switch", mark("context")),
    !hasSlices && [
      item("lock", mark("take")),
      item("unlock", mark("give")),
      item("held", svg("g", { class: "hold" }, box())),
      item("other sync", mark("sync")),
    ],
    item("syscall", mark("syscall")),
    item("cause", arrow("chosen")),
    item("happened before", box("past")),
    isTold && [
      item("step of the story", svg("g", { class: "step access" }, box())),
      item("conflict", arrow("conflict")),
    ],
    divergence && item("differs", mark("sync", "differs")),
  );
}
