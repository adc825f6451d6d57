// The data that page_data.py wrote, indexed.

const GAP_COLUMNS = 4; // the width of a stretch that is summarised

async function loadReport() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (each) => each.charCodeAt(0));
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
    divergence: first ? find(first.cpu, first.id) : undefined,
    chosen: data.chosen.map(([cpu, id]) => find(cpu, id)).filter(Boolean),
  };
}

/** One run. Its `lanes` are each CPU's events. */
class Side {
  constructor(data) {
    Object.assign(this, data);
    this.sources = new Map(data.sources);
    this.beyond = new Map(data.beyond);
    this.lanes = range(data.cpus).map(() => []);
    for (const event of this.events)
      this.lanes[event.cpu].push(Object.assign(event, { side: this }));
    this.events.sort((a, b) => a.time - b.time || a.cpu - b.cpu);
    this.stints = data.stints.map(([cpu, thread, start, stop]) => ({ cpu, thread, start, stop }));
    this.holds = data.holds.map(([thread, lock, start, stop, level]) => ({
      thread,
      lock,
      start,
      stop,
      level,
    }));
  }

  /** Undefined for an event that is summarised, or that this run lacks. */
  event(cpu, id) {
    const lane = this.lanes[cpu] ?? [];
    const found = lane[bisect(lane, (event) => event.id >= id)];
    return found?.id === id ? found : undefined;
  }

  eventCount(cpu) {
    return (this.density[cpu] ?? []).reduce((sum, each) => sum + each, 0);
  }
}

/** A column for each Lamport time that is shown, and a few for each gap between windows. */
class Axis {
  constructor(sides, windows) {
    const times = new Set(sides.flatMap((side) => side.events.map((event) => event.time)));
    this.times = []; // by column; a gap's columns have the time before it
    this.columns = new Map();
    this.gaps = [];
    let previous;
    for (const time of [...times].sort((a, b) => a - b)) {
      const window = bisect(windows, ([, stop]) => stop > time);
      if (previous && window !== previous.window) {
        this.gaps.push({ column: this.times.length, steps: time - previous.time - 1 });
        this.times.push(...Array(GAP_COLUMNS).fill(previous.time));
      }
      this.columns.set(time, this.times.push(time) - 1);
      previous = { time, window };
    }
  }

  timeAt(column) {
    return this.times[clamp(Math.round(column), 0, this.times.length - 1)];
  }
}

const nameOf = (event) => `${event.cpu}:${event.id}`;
const placeOf = (event) => (event.file ? `${event.file}:${event.line}` : "");
const twinOf = (event) => event.side.other?.event(event.cpu, event.id);
const causesOf = (event) => event.causes.map((key) => event.side.event(...key)).filter(Boolean);

function nearest(events, time) {
  const at = bisect(events, (event) => event.time >= time);
  const [before, after] = [events[at - 1], events[at]];
  return !after || (before && time - before.time < after.time - time) ? before : after;
}

function fieldsOf(event) {
  return new Map([
    ["event.kind", event.kind],
    ...event.side.shapes[event.shape].map((name, at) => [name, event.values[at]]),
    ["event.lamport", `${event.time}`],
    ["event.vector", event.vector.join(" ")],
  ]);
}

/** Whether the other run has this event with other fields, or ended without it. */
function differs(event) {
  const twin = twinOf(event);
  if (!twin) return Boolean(event.side.other) && event.id >= event.side.other.eventCount(event.cpu);
  const whole = (each) => JSON.stringify([each.kind, each.time, each.vector, each.values]);
  return whole(event) !== whole(twin);
}
