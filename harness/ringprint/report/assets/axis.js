// Where times lie from left to right: a column for each that is shown, and more for gaps and steps.

const GAP_COLUMNS = 4; // the width of a stretch that is summarised
const WIDEST_STEP = 7; // columns

class Axis {
  constructor(sides, windows) {
    const steps = sides.flatMap((side) => side.steps).filter((step) => step.lane);
    const widths = new Map(steps.map((step) => [step.time, step.columns]));
    const lanes = sides.flatMap((side) => side.lanes);
    const times = new Float64Array(
      [].concat(...lanes.map((lane) => lane.times), [...widths.keys()]),
    );
    this.times = times.sort().filter((time, at) => time !== times[at - 1]);
    this.columns = new Float64Array(this.times.length); // the middle of each
    this.gaps = [];
    let [edge, window] = [-0.5, 0];
    this.times.forEach((time, at) => {
      const before = window;
      while (Math.ceil(time) >= windows[window]?.[1]) window++;
      if (at && window !== before) {
        this.gaps.push({ column: edge + 0.5, steps: Math.ceil(time) - this.times[at - 1] - 1 });
        edge += GAP_COLUMNS;
      }
      const width = widths.get(time) ?? 1;
      this.columns[at] = edge + width / 2;
      edge += width;
    });
    this.lastColumn = edge - 0.5;
  }

  column(time) {
    return this.columns[
      Math.min(
        bisect(this.times, (each) => each >= time),
        this.times.length - 1,
      )
    ];
  }

  timeAt(column) {
    return this.times[
      Math.min(
        bisect(this.columns, (each) => each >= column),
        this.times.length - 1,
      )
    ];
  }

  between(from, to) {
    return this.times.subarray(
      bisect(this.times, (each) => each >= from),
      bisect(this.times, (each) => each > to),
    );
  }
}
