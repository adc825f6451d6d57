// How a failure comes about, step by step, and the data races of a run.

function showStory(side, choose) {
  const { actor, blocks, passing, tried } = side.story;
  const isCut = side.steps[0].number > 1;
  fill(
    byId("story"),
    section(
      "story",
      [
        "How it happens ",
        html("span", { class: "quiet" }, isCut && "the last ", count(side.steps.length, "step")),
      ],
      html(
        "ol",
        { class: "steps" },
        side.steps.map((step) => stepRow(step, actor, choose)),
      ),
      true,
    ),
    blocks.map((block) => quiet(`${capitalised(blockText(block))}.`)),
    !passing &&
      tried > 0 &&
      quiet(`Of ${count(tried, "schedule")} with one of these orderings changed, none passes.`),
    passing &&
      section("passing", `It passes if ${passing.description}`, [
        html(
          "ol",
          { class: "steps" },
          stepsOf(side, passing.steps).map((step) => stepRow(step, actor)),
        ),
      ]),
  ).hidden = false;
}

const blockText = (block) =>
  `${block.name} has ${count(block.size, "byte")}, and was allocated ${block.file ? `at ${placeOf(block)}` : "by libc"}`;

/** Without `choose`, it leads nowhere. */
function stepRow(step, actor, choose) {
  const after =
    step.conflicts?.length > 0 && `after ${step.conflicts.map((each) => each.number).join(", ")}`;
  const cells = [
    html("span", { class: "quiet number" }, step.number),
    html("span", { class: ["who", threadClass(step.thread)] }, `${actor} ${step.thread}`),
    html("span", { class: "what" }, step.text, after && html("span", { class: "tag" }, after)),
    html("span", { class: "quiet where", title: placeOf(step) }, shortPlaceOf(step)),
    html("code", { class: "quiet", title: step.source }, step.source),
  ];
  const kinds = [
    "row",
    step.isDecisive && "decisive",
    step.isKey && "key",
    step.operation === "gap" && "quiet",
  ];
  return html(
    "li",
    {},
    choose
      ? button(cells, () => choose(step), { class: kinds, "data-line": step.number })
      : html("div", { class: kinds }, cells),
  );
}

function markInStory(item) {
  byId("story").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const row = item.isStep && byId("story").querySelector(`[data-line="${item.number}"]`);
  if (row) row.setAttribute("aria-current", "step");
}

const frameRows = (stack) =>
  html(
    "ol",
    { class: "stack" },
    stack.map((frame) =>
      html("li", {}, `${frame.function} `, html("span", { class: "quiet" }, placeOf(frame))),
    ),
  );

const stackView = (stack) => stack.length > 0 && [html("h3", {}, "Call stack"), frameRows(stack)];

function showRaces(races) {
  const pair = (accesses) =>
    html(
      "ol",
      { class: "steps" },
      accesses.map((each) => stepRow(each, "thread")),
    );
  const race = ({ name, pairs }) => [
    html("h3", {}, "On ", html("code", {}, name)),
    pairs.map(pair),
    section(
      "stacks",
      "Call stacks",
      html(
        "div",
        { class: "values" },
        pairs[0].map((each) => frameRows(each.stack)),
      ),
    ),
  ];
  const body = races.length ? races.map(race) : quiet("This run has none. Another schedule may.");
  fill(byId("races"), html("h2", {}, "Data races"), body).hidden = false;
}
