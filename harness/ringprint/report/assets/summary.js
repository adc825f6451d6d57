// The verdict, and how each run ended.

const ENDINGS = {
  assert: "Assertion failed",
  fault: "Fault",
  deadlock: "Deadlock",
  timeout: "Timed out",
  race: "Data race",
  heap: "Heap error",
  misuse: "Misuse of synchronisation",
  stalled: "Stalled",
};
const TALLY_ROWS = 8;

const endedWell = (side) => side.outcome.kind === "exit" && side.outcome.status === 0;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

function showSubject({ sides }) {
  const [{ name, cpus, settings }] = sides;
  fill(
    byId("subject"),
    html("b", {}, name),
    [count(cpus, "CPU"), ...settings].map((each) => html("span", { class: "chip" }, each)),
  );
}

function showVerdict(report, choose) {
  const [mood, headline, ...body] = report.comparison
    ? comparisonVerdict(report, choose)
    : runVerdict(report.sides[0]);
  byId("verdict").classList.add(mood);
  fill(
    byId("verdict"),
    html("h1", {}, html("span", { class: "sign", "aria-hidden": true }), headline),
    body,
    report.remarks.length > 0 && html("pre", { class: "remarks" }, report.remarks.join("\n")),
  );
}

function runVerdict(side) {
  const { kind, status, lines, place, source } = side.outcome;
  const ofImage = status === 0 ? "Reached its end" : "Shut down early";
  const exited = side.isImage ? ofImage : `Exited with status ${status}`;
  const headline = kind === "exit" ? exited : ENDINGS[kind];
  return [
    endedWell(side) ? "plain" : "bad",
    headline ?? capitalised(kind),
    html("p", {}, "This is one recording. It shows how the run went, and not whether it replays."),
    outcomeLines(lines),
    source && facts([[place, source]], "place"),
    facts([["fingerprint", side.tree.fingerprint]]),
  ];
}

function comparisonVerdict({ comparison, sides, divergence }, choose) {
  const { verdict, coverage, differs, first, changes, trees } = comparison;
  const context = changes.length > 0 && [
    html("h3", {}, "The context differs"),
    pairTable(
      sides,
      changes.map(([key, ...values]) => [key, values]),
    ),
  ];
  if (verdict === "match") {
    return [
      "good",
      "Match",
      html(
        "p",
        {},
        `The two runs have one fingerprint. ${coverage} It says nothing of other schedules, or that the program is correct.`,
      ),
      facts([
        ["fingerprint", trees[0].fingerprint],
        ["outcome", sides[0].outcome.lines[0]],
      ]),
      context,
    ];
  }
  const named = differs.length > 3 ? count(differs.length, "component") : differs.join(", ");
  const where = differs.length ? `in ${named}` : "by stalling";
  const planted = sides.filter((side) => side.planted);
  return [
    "bad",
    ["Diverged ", html("span", { class: "where" }, where)],
    first &&
      (first.narrowing
        ? firstCheckpoint(first, sides)
        : firstDivergence(first, sides, divergence, choose)),
    facts(planted.map((side) => ["planted", `${side.planted} of the ${side.label} run`])),
    context,
  ];
}

function firstCheckpoint({ id, narrowing }, sides) {
  return [
    html("p", {}, `The first difference is at checkpoint ${id}.`),
    facts(narrowing.facts),
    pairTable(sides, narrowing.changes),
  ];
}

function firstDivergence(first, sides, event, choose) {
  const source = event?.side.sources.get(event.file)?.[event.line];
  const value = (side, at) =>
    html(
      "div",
      { class: ["value", at ? "now" : "was"] },
      html("span", { class: "label" }, side.label),
      html("code", {}, first.values[at] ?? "absent"),
      html("span", { class: "quiet" }, side.event(first.cpu, first.id)?.text),
    );
  const name = `CPU ${first.cpu}, event ${first.id}`;
  return [
    html(
      "p",
      {},
      "The first difference is ",
      html("code", {}, first.field),
      " at ",
      event ? button(name, () => choose(event, { show: true }), { class: "link" }) : name,
      event?.thread != null && `, in thread ${event.thread}`,
      ".",
    ),
    html("div", { class: "values" }, sides.map(value)),
    Boolean(event?.file) && facts([[placeOf(event), source?.trim()]], "place"),
  ];
}

function facts(rows, kind) {
  const each = ([label, value]) => [html("dt", {}, label), html("dd", {}, value)];
  return rows.length > 0 && html("dl", { class: kind }, rows.map(each));
}

const outcomeLines = ([first, ...waits]) =>
  html(
    "ul",
    { class: "outcome" },
    (waits.length ? waits : [first]).map((line) => html("li", {}, line)),
  );

/** Rows of a name and a value for each side. A value that both have is written once. */
function pairTable(sides, rows) {
  const isSame = (values) => values.every((value) => value === values[0]);
  const cell = (value, at) => html("td", { class: at ? "now" : "was" }, value ?? "absent");
  const row = ([name, values]) =>
    html(
      "tr",
      { class: !isSame(values) && "differs" },
      html("th", { scope: "row" }, name),
      isSame(values) ? html("td", { colspan: values.length }, values[0]) : values.map(cell),
    );
  const headings = html(
    "tr",
    {},
    html("td"),
    sides.map((side) => html("th", {}, side.label)),
  );
  return html(
    "table",
    { class: "pairs" },
    rows.some(([, values]) => !isSame(values)) && html("thead", {}, headings),
    html("tbody", {}, rows.map(row)),
  );
}

function showRuns({ sides }) {
  fill(byId("runs"), sides.map(runCard));
}

function runCard(side) {
  const printed = (title, { text, cut }) => [
    html("h3", {}, title, cut && ", first 64 KiB"),
    text
      ? html("pre", { class: "output", tabindex: 0 }, text)
      : html("p", { class: "quiet" }, "None."),
  ];
  return html(
    "section",
    { class: "card" },
    html("h2", {}, `The ${side.label} run `, html("code", { class: "quiet" }, side.path)),
    html(
      "p",
      { class: ["ending", !endedWell(side) && "failed"] },
      capitalised(side.outcome.lines.join("\n")),
    ),
    printed("Output", side.output),
    side.stderr.text !== "" && printed("Standard error", side.stderr),
    html("h3", {}, "Events"),
    html("p", {}, eventTotals(side)),
    tally(side.tally),
  );
}

function eventTotals({ total, hasEvents, hasSlices, lockEvents, handoffs }) {
  if (!hasEvents)
    return `None: an unmodified image is seen only at its ${count(total, "checkpoint")}.`;
  if (hasSlices) return `${number(total)} slices and system calls.`;
  const locks = `${count(lockEvents, "lock event")} and ${count(handoffs, "hand-off")} between CPUs`;
  return `${number(total)}, with ${locks}.`;
}

function tally(rows) {
  const rest = rows.slice(TALLY_ROWS).reduce((sum, [, , each]) => sum + each, 0);
  const shown = [...rows.slice(0, TALLY_ROWS), ...(rest ? [["", "others", rest]] : [])];
  const most = Math.max(...shown.map(([, , each]) => each));
  const row = ([kind, name, each]) => {
    const bar = html("i");
    bar.style.width = `${(100 * each) / most}%`;
    return [
      html("span", { class: "quiet" }, kind),
      html("span", {}, name),
      html("span", { class: "amount" }, number(each)),
      html("span", {}, bar),
    ];
  };
  return html("div", { class: "tally" }, shown.map(row));
}
