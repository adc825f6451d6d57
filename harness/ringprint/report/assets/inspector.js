// The chosen event: its source, its fields, and what happened before it.

const SOURCE_LINES_AROUND = 3;
const EVENTS_BEFORE = 4;
const LOCKS_NAMED = 8;

function showEvent(event, choose) {
  const { side, thread, time } = event;
  const held = side.holds.filter((h) => h.thread === thread && h.start < time && time < h.stop);
  const locks = held.slice(0, LOCKS_NAMED).map((hold) => hold.lock);
  if (held.length > LOCKS_NAMED) locks.push(`${number(held.length - LOCKS_NAMED)} more`);
  const about = [
    side.other && `${side.label} run`,
    thread !== null && `thread ${thread}`,
    `time ${number(time)}`,
    held.length > 0 && `holding ${locks.join(", ")}`,
  ];
  fill(
    byId("inspector"),
    html(
      "div",
      { "aria-live": "polite" },
      html("h2", {}, html("span", { class: "chip" }, nameOf(event)), html("code", {}, event.text)),
      html("p", { class: "quiet" }, about.filter(Boolean).join(" · ")),
    ),
    sourceView(event),
    fieldsView(event),
    pastView(event, choose),
  );
}

function sourceView(event) {
  const lines = event.side.sources.get(event.file);
  const heading = html("h3", {}, "Source ", html("code", { id: "place" }, placeOf(event)));
  if (lines?.[event.line] === undefined) {
    const why = event.file
      ? "The recording does not hold this file."
      : "This event has no source line.";
    return [heading, html("p", { class: "quiet" }, why)];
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

function fieldsView(event) {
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
  return [
    html("h3", {}, "Fields"),
    side.other && !twin && html("p", { class: "quiet" }, `The ${side.other.label} run ${missing}.`),
    pairTable(
      sides,
      rows.filter((row) => !isMinor(row)),
    ),
    html(
      "details",
      {},
      html("summary", {}, "Registers and more"),
      pairTable(sides, rows.filter(isMinor)),
    ),
  ];
}

/** The last few events of its own CPU, and the latest of each other CPU that it follows. */
function pastView(event, choose) {
  const { side, cpu, id, vector } = event;
  const own = range(Math.min(id, EVENTS_BEFORE)).map((back) => [cpu, id - 1 - back]);
  const others = vector
    .map((events, each) => [each, events - 1])
    .filter(([c, last]) => c !== cpu && last >= 0);
  const known = (key) => side.event(...key) ?? side.beyond.get(key.join(":"));
  const timeOf = (key) => known(key)?.time ?? 0;
  const row = (key) => {
    const [earlier, drawn] = [known(key), side.event(...key)];
    const isCause = event.causes.some(([each]) => each === key[0]);
    const cells = [
      html("span", { class: "quiet" }, key.join(":")),
      html(
        "span",
        {},
        earlier?.text ?? "summarised",
        isCause && html("span", { class: "tag" }, "cause"),
      ),
      html("span", { class: "quiet" }, earlier && placeOf(earlier).split("/").at(-1)),
    ];
    return html(
      "li",
      {},
      button(cells, () => choose(drawn), { disabled: drawn ? null : "" }),
    );
  };
  const total = vector.reduce((sum, each) => sum + each, 0) - 1;
  return [
    html(
      "h3",
      {},
      "Happened before ",
      html("span", { class: "aside" }, count(total, "event"), total > 0 && ", latest first"),
    ),
    html(
      "ol",
      { class: "before" },
      [...own, ...others].sort((a, b) => timeOf(b) - timeOf(a)).map(row),
    ),
  ];
}
