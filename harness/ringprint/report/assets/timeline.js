// The lanes' geometry, scrolling and zoom. Only what is in view is drawn.

const RULER = 18;
const SIDE_HEADING = 22;
const HOLD_ROW = 12;
const MOST_HOLD_ROWS = 3;
const ROOMY_LANES = 12; // with more, events are labelled only after zooming in
const MARGIN = 24;
const STEPS = [6, 10, 16, 26, 40, 56, 80]; // pixels a column

class Timeline {
  constructor(report, choose) {
    Object.assign(this, { report, choose, scroller: byId("scroller") });
    this.overview = new Overview(report, choose);
    const lanes = report.sides.reduce((sum, side) => sum + side.cpus, 0);
    const holds = report.sides.flatMap((side) => side.holds);
    const levels = holds.reduce((most, hold) => Math.max(most, hold.level + 1), 0);
    this.levels = Math.min(levels, MOST_HOLD_ROWS);
    this.step = 40;
    this.isCrowded = lanes > ROOMY_LANES;
    this.scroller.addEventListener(
      "scroll",
      () => this.scroller.scrollLeft !== this.left && this.draw(),
    );
    byId("zoom-in").addEventListener("click", () => this.zoom(1));
    byId("zoom-out").addEventListener("click", () => this.zoom(-1));
    showLegend(report);
  }

  start(event) {
    this.chosen = event;
    this.layOut();
    this.centre(event);
    addEventListener("resize", () => this.layOut());
  }

  get hasLabels() {
    return this.step >= (this.isCrowded ? 56 : 40);
  }

  columnX(column) {
    return MARGIN + column * this.step - this.left;
  }

  columnAt(x) {
    return (x + this.left - MARGIN) / this.step;
  }

  x(time) {
    return this.columnX(this.report.axis.columns.get(time));
  }

  /** The middle of a lane's row of events. */
  y(side, cpu) {
    return this.tops.get(side) + cpu * this.laneHeight + this.above;
  }

  /** The left edge and width of a stretch of time, cut off a little outside the view. */
  span(start, stop) {
    const [left, right] = [start, stop].map((time) => clamp(this.x(time), -8, this.width + 8));
    return [left, right - left];
  }

  layOut() {
    const { sides, axis } = this.report;
    this.above = this.hasLabels ? 24 : 12;
    this.laneHeight = this.above + 11 + HOLD_ROW * this.levels;
    this.tops = new Map();
    this.height = RULER;
    for (const side of sides) {
      this.height += side.other ? SIDE_HEADING : 0;
      this.tops.set(side, this.height);
      this.height += side.cpus * this.laneHeight + 4;
    }
    const names = sides.map((side) => [
      side.other && svg("text", { class: "side", y: this.tops.get(side) - 2 }, side.label),
      range(side.cpus).map((cpu) => svg("text", { y: this.y(side, cpu) + 4 }, `CPU ${cpu}`)),
    ]);
    fill(
      configure(byId("lane-names"), { height: this.height }),
      svg("text", { y: 12 }, "time"),
      names,
    );
    this.width = this.scroller.clientWidth;
    configure(byId("lanes"), { width: this.width, height: this.height });
    byId("extent").style.width = `${2 * MARGIN + (axis.times.length - 1) * this.step}px`;
    this.overview.draw();
    this.draw();
  }

  draw() {
    const { axis } = this.report;
    this.left = this.scroller.scrollLeft;
    this.firstColumn = Math.max(0, Math.floor(this.columnAt(0)));
    this.lastColumn = Math.min(axis.times.length - 1, Math.ceil(this.columnAt(this.width)));
    [this.from, this.to] = [axis.timeAt(this.firstColumn), axis.timeAt(this.lastColumn)];
    this.overview.showView(this.from, this.to);
    drawLanes(this);
  }

  /** Scrolls so that an event lies at `x`, by default with room for what came before it. */
  centre(event, x = this.width * 0.6) {
    this.scroller.scrollLeft += this.x(event.time) - x;
    this.draw();
  }

  select(event) {
    this.chosen = event;
    const x = this.x(event.time);
    if (x < MARGIN || x > this.width - MARGIN) this.centre(event);
    else this.draw();
  }

  /** Scrolls the page too, if the chosen event's lane is above or below the screen. */
  reveal() {
    const y = this.scroller.getBoundingClientRect().top + this.y(this.chosen.side, this.chosen.cpu);
    scrollBy(0, y - clamp(y, 80, innerHeight - 80));
  }

  /** Keeps the chosen event where it is, or else the middle of the view. */
  zoom(direction) {
    const chosenX = this.x(this.chosen.time);
    const x = chosenX >= 0 && chosenX <= this.width ? chosenX : this.width / 2;
    const column = this.columnAt(x);
    this.step = STEPS[clamp(STEPS.indexOf(this.step) + direction, 0, STEPS.length - 1)];
    this.layOut();
    this.scroller.scrollLeft += this.columnX(column) - x;
    this.draw();
  }
}
