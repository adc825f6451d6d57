// What each run printed, and counts of its events.

const TALLY_ROWS = 8;

function showRuns({ sides }) {
  fill(byId("runs"), sides.map(runCard));
}

function runCard(side) {
  const output = ({ text, cut }) => [
    text ? html("pre", { class: "output", tabindex: 0 }, text) : quiet("None."),
    cut && quiet("These are its first 64 KiB."),
  ];
  const printed = (title, what) => [html("h3", {}, title), output(what)];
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
    side.console.text !== "" && section("console", "The kernel's messages", output(side.console)),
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
