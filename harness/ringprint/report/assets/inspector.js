// The chosen event or step: what led to it, its source, the locks held then, and its fields.

const SOURCE_LINES_AROUND = 3;
const EVENTS_BEFORE = 3;
const LOCKS_LISTED = 200;

function showChosen(item, guide) {
  const { side, thread, time } = item;
  const block = item.isStep && side.story.blocks.find(({ name }) => name === item.block);
  const about = [
    side.other && `${side.label} run`,
    item.isStep ? block && blockText(block) : thread !== null && `thread ${thread}`,
    !item.isStep && `time ${number(time)}`,
  ];
  const title = item.isStep ? `${item.actor} ${thread} ${item.text}` : item.text;
  const parts = item.isStep
    ? [stepPastView(item, guide), sourceView(item), stackView(item.stack), heldView(item, guide)]
    : [
        pastView(item, guide),
        sourceView(item),
        heldView(item, guide),
        fieldsView(item, guide.report),
      ];
  fill(
    byId("inspector"),
    button("Close", () => document.body.classList.remove("docked"), { id: "undock" }),
    html(
      "div",
      { class: "heading", "aria-live": "polite" },
      html("h2", {}, html("span", { class: "chip" }, nameOf(item)), html("code", {}, title)),
      quiet(about.filter(Boolean).join(" · ")),
    ),
    html(
      "div",
      { class: "parts" },
      parts.map((part) => part && html("div", {}, part)),
    ),
  ).scrollTop = 0;
}

/** A row that leads to an event or a step. */
function linkRow(name, text, place, onclick) {
  const cells = [
    html("span", { class: "quiet" }, name),
    html("span", {}, text),
    html("span", { class: "quiet" }, place),
  ];
  return html("li", {}, button(cells, onclick, { disabled: onclick ? null : "" }));
}

const tag = (text) => html("span", { class: "tag" }, text);

function sourceView(event) {
  const lines = event.side.sources.get(event.file);
  const heading = html("h3", {}, "Source ", html("code", { id: "place" }, placeOf(event)));
  if (lines?.[event.line] === undefined) {
    const text = event.source && html("div", { class: "current" }, html("code", {}, event.source));
    if (text) return [heading, html("div", { class: "source" }, html("div", {}, text))];
    if (event.file) return [heading, quiet("The recording does not hold this file.")];
    return !event.side.hasSlices && [heading, quiet("It has no source line.")];
  }
  const numbers = range(2 * SOURCE_LINES_AROUND + 1)
    .map((at) => event.line - SOURCE_LINES_AROUND + at)
    .filter((at) => at in lines);
  const indent = Math.min(...numbers.map((at) => lines[at].search(/\S/)).filter((at) => at >= 0));
  const row = (at) =>
    html(
      "div",
      { class: at === event.line && "current" },
      html("span", { class: "number" }, at),
      html("code", {}, lines[at].slice(indent)),
    );
  return [heading, html("div", { class: "source" }, html("div", {}, numbers.map(row)))];
}

function fieldsView(event, { comparison }) {
  const { side } = event;
  const twin = twinOf(event);
  const pair = twin ? [event, twin] : [event];
  if (twin && side.position) pair.reverse();
  const fields = pair.map(fieldsOf);
  const names = [...new Set(fields.flatMap((each) => [...each.keys()]))];
  const rows = names.map((name) => [name, fields.map((each) => each.get(name))]);
  const isMinor = ([name, values]) =>
    /^(registers\.|event\.(id|kind))/.test(name) && values.every((value) => value === values[0]);
  const sides = pair.map((each) => each.side);
  const missing = differs(event)
    ? "has no such event"
    : "has this event in a part that is summarised";
  const bytes = twin && comparison.bytes[nameOf(event)];
  return section(
    "fields",
    "Fields",
    [
      side.other && !twin && quiet(`The ${side.other.label} run ${missing}.`),
      bytes &&
        contrastView(
          "Its bytes first differ",
          bytes,
          sides.map((each) => each.label),
        ),
      pairTable(
        sides,
        rows.filter((row) => !isMinor(row) && !(bytes && row[0] === "io.data")),
      ),
      section("registers", "Registers and more", pairTable(sides, rows.filter(isMinor))),
    ],
    true,
  );
}

/** Its causes, then the last few events of its own CPU and the latest of each other one. */
function pastView(event, guide) {
  const { side, cpu, id, vector } = event;
  const own = range(Math.min(id, EVENTS_BEFORE)).map((back) => [cpu, id - 1 - back]);
  const others = vector
    .map((events, each) => [each, events - 1])
    .filter(([c, last]) => c !== cpu && last >= 0);
  const causes = causeKeys(event).map(String);
  const isCause = (key) => causes.includes(String(key));
  const timeOf = (key) => side.event(...key)?.time ?? 0;
  const row = (key) => {
    const earlier = side.event(...key);
    const text = [earlier?.text ?? "summarised", isCause(key) && tag("cause")];
    return linkRow(key.join(":"), text, earlier && shortPlaceOf(earlier), () =>
      guide.goTo(side, ...key),
    );
  };
  const total = vector.reduce((sum, each) => sum + each, 0) - 1;
  const keys = [...own, ...others].sort((a, b) => isCause(b) - isCause(a) || timeOf(b) - timeOf(a));
  return [
    html("h3", {}, "Happened before ", html("span", { class: "aside" }, count(total, "event"))),
    html("ol", { class: "before links" }, keys.map(row)),
  ];
}

function stepPastView(step, { choose }) {
  const previous = step.side.steps[step.side.steps.indexOf(step) - 1];
  const row = (earlier) => {
    const text = [
      `${earlier.actor} ${earlier.thread} ${earlier.text}`,
      step.conflicts.includes(earlier) && tag("conflict"),
    ];
    return linkRow(nameOf(earlier), text, shortPlaceOf(earlier), () => choose(earlier));
  };
  const rows = [...new Set([...step.conflicts.toReversed(), previous])].filter(Boolean).map(row);
  return (
    rows.length > 0 && [
      html("h3", {}, "Happened before"),
      html("ol", { class: "before links" }, rows),
    ]
  );
}

/** Every lock that is held at that time, its own thread's first. */
function heldView({ side, thread, time }, { choose }) {
  const held = side.holds.filter(
    (hold) => hold.start <= time && (hold.isReleased ? time < hold.stop : time <= hold.stop),
  );
  held.sort((a, b) => (b.thread === thread) - (a.thread === thread) || a.thread - b.thread);
  const row = (hold) => {
    const taking = side.event(hold.cpu, hold.id);
    return linkRow(
      `thread ${hold.thread}`,
      hold.lock,
      taking && shortPlaceOf(taking),
      taking && (() => choose(taking)),
    );
  };
  const more = held.length - LOCKS_LISTED;
  const title = [
    `${count(held.length, "lock")} held `,
    html("span", { class: "aside" }, "and where each was taken"),
  ];
  const rows = html("ol", { class: "held links" }, held.slice(0, LOCKS_LISTED).map(row));
  return (
    held.length > 0 &&
    section("held", title, [rows, more > 0 && quiet(`And ${number(more)} more.`)], true)
  );
}
