// The data that page_data.py wrote, indexed. An event becomes an object only when it is needed.

const STEP_FONT = 10;
const ACCESSES = ["read", "write", "update"];

async function loadReport() {
  const text = atob(byId("data").textContent);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(stream).json();
  const sides = data.sides.map((side, position) => new Side({ ...side, position }));
  if (sides.length === 2) [sides[0].other, sides[1].other] = [sides[1], sides[0]];
  const find = (cpu, id) => sides.map((side) => side.event(cpu, id)).find(Boolean);
  const first = data.comparison?.first;
  return {
    ...data,
    sides,
    axis: new Axis(sides, data.windows),
    told: sides.find((side) => side.story),
    divergence: first && !first.narrowing ? find(first.cpu, first.id) : undefined,
    chosen: data.chosen.map(([cpu, id]) => find(cpu, id)).filter(Boolean),
  };
}

/** Turns differences back into numbers, in place. */
function summed(steps) {
  for (let at = 1; at < steps.length; at++) steps[at] += steps[at - 1];
  return steps;
}

function rowsOf(columns) {
  const named = Object.entries(columns).map(([name, steps]) => [name, summed(steps)]);
  return named[0][1].map((_, at) => {
    const row = {};
    for (const [name, numbers] of named) row[name] = numbers[at];
    return row;
  });
}

/** The index of a number in a sorted list, or -1. */
function indexIn(numbers, wanted) {
  const at = bisect(numbers, (each) => each >= wanted);
  return numbers[at] === wanted ? at : -1;
}

/** One run. */
class Side {
  constructor(data) {
    Object.assign(this, data);
    this.unit = data.hasSlices ? "vCPU" : "CPU";
    this.sources = new Map(data.sources);
    this.lanes = data.lanes.map((lane, cpu) => new Lane(this, cpu, lane));
    this.stints = rowsOf(data.stints);
    this.holds = rowsOf(data.holds);
    for (const hold of this.holds) {
      const lane = this.lanes[hold.cpu];
      hold.lock = data.locks[hold.lock];
      lane.levels = Math.max(lane.levels, hold.level + 1);
    }
    this.steps = data.story ? stepsOf(this, data.story.steps) : [];
    placeSteps(this);
    const ends = this.lanes.flatMap((lane) => [lane.at(0), lane.at(lane.ids.length - 1)]);
    const ordered = ends.filter(Boolean).sort((a, b) => a.time - b.time);
    [this.first, this.last] = [ordered[0], ordered.at(-1)];
  }

  /** Undefined for an event that is summarised, or that this run lacks. */
  event(cpu, id) {
    const lane = this.lanes[cpu];
    return lane?.at(indexIn(lane.ids, id));
  }

  nearest(time) {
    return closest(
      this.lanes.map((lane) => lane.nearest(time)),
      time,
    );
  }
}

/** The events of one CPU that are shown, and the steps of the story that it ran. */
class Lane {
  constructor(side, cpu, data) {
    Object.assign(this, data, { side, cpu, levels: 0, steps: [], made: new Map() });
    const tables = data.tables.flatMap(({ ids, columns }) => [
      ids,
      ...columns.map((each) => each.numbers),
    ]);
    [data.ids, data.times, data.causes, data.described, ...data.vectors, ...tables].forEach(summed);
  }

  at(index) {
    if (!(index in this.ids) || this.made.has(index)) return this.made.get(index);
    const [text, kind, name, thread, file, line, isLaunchers] =
      this.side.descriptions[this.described[index]];
    const [id, time, vector] = [
      this.ids[index],
      this.times[index],
      this.vectors.map((each) => each[index]),
    ];
    const said = { text, kind, name, thread, file, line, isLaunchers };
    this.made.set(index, {
      side: this.side,
      lane: this,
      cpu: this.cpu,
      index,
      id,
      time,
      vector,
      ...said,
    });
    return this.made.get(index);
  }

  indexAt(time) {
    return bisect(this.times, (each) => each >= time);
  }

  between(from, to) {
    const [start, stop] = [this.indexAt(from), this.indexAt(Math.floor(to) + 1)];
    return range(stop - start).map((at) => this.at(start + at));
  }

  nearest(time) {
    const at = this.indexAt(time);
    return closest([this.at(at - 1), this.at(at)], time);
  }
}

const closest = (items, time) =>
  items.filter(Boolean).sort((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time))[0];

function stepsOf(side, lines) {
  const steps = lines.map((line) => ({ ...line, side, isStep: true, actor: side.story.actor }));
  for (const step of steps) {
    step.conflicts = step.conflicts
      .map((number) => steps[number - steps[0].number])
      .filter(Boolean);
    step.isAccess = ACCESSES.includes(step.operation) && step.variable !== null;
  }
  return steps;
}

/** A step lies just before the next event of its CPU, at a time between two whole ones. */
function placeSteps(side) {
  const byTime = new Map();
  for (const step of side.steps) {
    const event = step.before && step.operation !== "gap" && side.event(...step.before);
    if (!event) continue;
    byTime.set(event.time, [...(byTime.get(event.time) ?? []), step]);
    const value = step.value === null ? "" : ` = ${step.value}`;
    step.label = step.isAccess
      ? `${step.number} ${step.operation} ${step.variable}${value}`
      : `${step.number}`;
    step.pixels = Math.min(
      Math.max(step.label.length * STEP_FONT * 0.602 + 8, 18),
      WIDEST_STEP * 40 - 4,
    );
    step.label = fitted(step.label, step.pixels - 4, STEP_FONT);
    step.columns = Math.ceil(step.pixels + 5) / 40;
    step.lane = event.lane;
    event.lane.steps.push(step);
  }
  for (const [time, steps] of byTime)
    steps.forEach((step, at) => (step.time = time - 1 + (at + 1) / (steps.length + 1)));
}

const nameOf = (item) => (item.isStep ? `step ${item.number}` : `${item.cpu}:${item.id}`);
const placeOf = (item) => (item.file ? `${item.file}:${item.line}` : "");
const shortPlaceOf = (item) => placeOf(item).split("/").at(-1);
const twinOf = (event) => event.side.other?.event(event.cpu, event.id);

/** The events of other CPUs that it directly follows, each as its CPU and number. */
const causeKeys = ({ lane, index, vector }) =>
  vector.flatMap((events, cpu) => ((lane.causes[index] >> cpu) & 1 ? [[cpu, events - 1]] : []));

const causesOf = (event) =>
  causeKeys(event)
    .map((key) => event.side.event(...key))
    .filter(Boolean);

function fieldsOf({ lane, id, kind, time, vector }) {
  const stored = lane.tables.flatMap(({ ids, columns }) => {
    const at = indexIn(ids, id);
    const fields = ({ names, values, numbers }) =>
      names.map((name, part) => [
        name,
        values?.[numbers[at] * names.length + part] ?? `${numbers[at]}`,
      ]);
    return at < 0 ? [] : columns.flatMap(fields);
  });
  return new Map([
    ["event.kind", kind],
    ...stored,
    ...Object.entries(lane.texts[id] ?? {}),
    ["event.lamport", `${time}`],
    ["event.vector", vector.join(" ")],
  ]);
}

/** Whether the other run has this event with other fields, or ended without it. */
function differs(event) {
  const [twin, { other }] = [twinOf(event), event.side];
  if (!twin) return Boolean(other) && event.id >= (other.counts[event.cpu] ?? 0);
  const whole = (each) => JSON.stringify([...fieldsOf(each)]);
  return (event.differs ??= whole(event) !== whole(twin));
}
