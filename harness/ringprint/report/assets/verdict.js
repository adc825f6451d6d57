// The verdict: how one run ended, or where and why two differ.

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

const endedWell = (side) => side.outcome.kind === "exit" && side.outcome.status === 0;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

function showSubject({ sides }) {
  const [{ name, cpus, unit, settings }] = sides;
  fill(
    byId("subject"),
    html("b", {}, name),
    [count(cpus, unit), ...settings].map((each) => html("span", { class: "chip" }, each)),
  );
}

function showVerdict(report, choose) {
  const [mood, headline, ...body] = report.comparison
    ? comparisonVerdict(report, choose)
    : runVerdict(report);
  byId("verdict").classList.add(mood);
  fill(
    byId("verdict"),
    html("h1", {}, html("span", { class: "sign", "aria-hidden": true }), headline),
    body,
    report.comparison && report.unmet.filter(isNews).map(unmetView),
    report.remarks.length > 0 && html("pre", { class: "remarks" }, report.remarks.join("\n")),
  );
}

function runVerdict({ sides: [side], unmet, races }) {
  const { kind, status, lines, place, source } = side.outcome;
  const ofImage = status === 0 ? "Reached its end" : "Shut down early";
  const exited = side.isImage ? ofImage : `Exited with status ${status}`;
  const ending = kind === "exit" ? exited : (ENDINGS[kind] ?? capitalised(kind));
  const isOfOutput = unmet.some(({ name }) => name.startsWith("output"));
  const flaw = unmet.some(isNews)
    ? `Failed: ${isOfOutput ? "wrong output" : `not the expected ${unmet[0].name}`}`
    : races?.length > 0 && count(races.length, "data race");
  return [
    endedWell(side) && !flaw ? "plain" : "bad",
    (kind === "exit" && flaw) || ending,
    unmet.filter(isNews).map(unmetView),
    outcomeLines(lines),
    source && !(kind === "exit" && flaw) && facts([[place, source]], "place"),
    facts([["fingerprint", side.tree.fingerprint]]),
    quiet("This is one recording. It shows how the run went, and not whether it replays."),
  ];
}

// That a run was expected to end well goes without saying.
const isNews = ({ name, values }) => name !== "outcome" || values[0] !== "exit 0";

function unmetView({ name, values, bytes }) {
  const labels = ["expected", "actual"];
  const value = (text, at) =>
    html(
      "div",
      { class: ["value", at ? "now" : "was"] },
      html("span", { class: "label" }, `${labels[at]} ${name}`),
      html("pre", { tabindex: 0 }, text || "(nothing)"),
    );
  return [
    html("div", { class: "values unmet" }, values.map(value)),
    bytes && contrastView("They first differ", bytes, labels),
  ];
}

/** Two runs of bytes around their first difference, which is marked. */
function contrastView(words, { offset, line, sizes, before, sides }, labels) {
  const row = ([differing, after], at) => [
    html("dt", {}, labels[at]),
    html(
      "dd",
      {},
      before,
      html("mark", { class: at ? "now" : "was" }, differing),
      after,
      html("span", { class: "quiet" }, ` (${count(sizes[at], "byte")})`),
    ),
  ];
  return html(
    "div",
    { class: "contrast" },
    html(
      "p",
      {},
      `${words} at byte ${number(offset)}`,
      line > 1 && `, in line ${number(line)}`,
      ":",
    ),
    html("dl", {}, sides.map(row)),
  );
}

function comparisonVerdict({ comparison, sides, divergence }, choose) {
  const { verdict, coverage, differs, first, changes, reasons, trees } = comparison;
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
  const stalled = sides.filter((side) => side.outcome.kind === "stalled");
  const stall = ({ label, outcome }) =>
    html(
      "p",
      { class: "stall" },
      html("b", {}, `The ${label} run stalled. `),
      `${capitalised(outcome.lines[0])}.`,
    );
  const reason = ([what, fix, option]) =>
    html("li", {}, html("b", {}, what), ` ${fix}`, option && [" ", html("code", {}, option), "."]);
  const bytes = divergence && comparison.bytes[nameOf(divergence)];
  const labels = sides.map((side) => side.label);
  // Two runs' first events hold digests of their contexts, which tell a reader nothing.
  const isOfContext =
    changes.length > 0 &&
    divergence?.name === "start" &&
    first.field.startsWith("syscall.arguments");
  return [
    "bad",
    [
      "Diverged ",
      html(
        "span",
        { class: "where" },
        where,
        differs.length > 0 && stalled.length > 0 && ", and stalled",
      ),
    ],
    stalled.map(stall),
    reasons.length > 0 && html("ul", { class: "reasons" }, reasons.map(reason)),
    isOfContext &&
      html("p", {}, "They differ from their first event, since they were started differently."),
    first &&
      !isOfContext &&
      (first.narrowing
        ? firstCheckpoint(first, sides)
        : firstDivergence(first, sides, divergence, bytes, choose)),
    bytes && contrastView("Its bytes first differ", bytes, labels),
    facts(planted.map((side) => ["planted", `${side.planted}, in the ${side.label} run`])),
    context,
    comparison.output &&
      !bytes &&
      contrastView("Their output first differs", comparison.output, labels),
  ];
}

function firstCheckpoint({ id, narrowing }, sides) {
  return [
    html("p", {}, `The first difference is at checkpoint ${id}.`),
    facts(narrowing.facts),
    pairTable(sides, narrowing.changes),
  ];
}

function firstDivergence(first, sides, event, bytes, choose) {
  const source = event?.side.sources.get(event.file)?.[event.line];
  const value = (side, at) =>
    html(
      "div",
      { class: ["value", at ? "now" : "was"] },
      html("span", { class: "label" }, side.label),
      html("code", {}, first.values[at] ?? "absent"),
      html("span", { class: "quiet" }, side.event(first.cpu, first.id)?.text),
    );
  const name = `${sides[0].unit} ${first.cpu}, event ${first.id}`;
  return [
    html(
      "p",
      {},
      "The first difference is ",
      html("code", {}, first.field),
      " at ",
      event ? button(name, () => choose(event), { class: "link" }) : name,
      event?.thread != null && `, in thread ${event.thread}`,
      ".",
    ),
    !(bytes && first.field === "io.data") && html("div", { class: "values" }, sides.map(value)),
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
