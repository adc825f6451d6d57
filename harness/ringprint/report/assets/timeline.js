// The lanes' geometry, scrolling and zoom. Only what is in view is drawn.

const RULER = 18;
const SIDE_HEADING = 22;
const HOLD_ROW = 12;
const MOST_HOLD_ROWS = 12;
const ROOMY_LANES = 12; // with more, events are labelled only after zooming in
const MARGIN = 24;
const STEPS = [6, 10, 16, 26, 40, 56, 80]; // pixels a column
// Browsers limit an element's width, so the scroll bar covers only this much around the view.
const WIDEST = 1_000_000;

class Timeline {
  constructor(report, guide) {
    Object.assign(this, { report, choose: guide.choose, scroller: byId("scroller") });
    this.overview = new Overview(report, guide);
    this.lanes = report.sides.flatMap((side) => side.lanes);
    this.step = 40;
    this.isCrowded = this.lanes.length > ROOMY_LANES;
    this.left = this.origin = 0; // of the view, and of the part that the scroll bar covers
    this.scroller.addEventListener("scroll", () => this.followScrollBar());
    fill(
      byId("coverage"),
      report.coverage,
      report.axis.gaps.length > 0 && " The rest are only counted, in the strip above.",
    );
    byId("zoom-in").addEventListener("click", () => this.zoom(1));
    byId("zoom-out").addEventListener("click", () => this.zoom(-1));
    showLegend(report);
  }

  start(item) {
    this.chosen = item;
    this.layOut();
    const first = item.isStep && item.side.steps.find((step) => step.lane);
    if (first) this.centre(first, (first.columns / 2 + 1) * this.step);
    if (!item.isStep || !first) this.centre(item.lane ? item : item.side.last);
    // What follows a step is what it leads to, so that gets the room.
    else if (item.lane && this.x(item.time) > this.width / 2) this.centre(item, this.width / 4);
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
    return this.columnX(this.report.axis.column(time));
  }

  /** The middle of a lane's row of events. */
  y(lane) {
    return this.tops.get(lane) + this.above;
  }

  /** The last row of a lane that has too many says how many more locks are held. */
  laneHeight(lane) {
    return this.above + 11 + HOLD_ROW * Math.min(lane.levels, MOST_HOLD_ROWS + 1);
  }

  /** The left edge and width of a stretch of time, cut off a little outside the view. */
  span(start, stop) {
    const [left, right] = [start, stop].map((time) => clamp(this.x(time), -8, this.width + 8));
    return [left, right - left];
  }

  layOut() {
    const { sides, axis } = this.report;
    this.above = this.hasLabels ? 24 : 12;
    this.tops = new Map();
    this.height = RULER;
    for (const side of sides) {
      this.height += side.other ? SIDE_HEADING : 0;
      for (const lane of side.lanes) {
        this.tops.set(lane, this.height);
        this.height += this.laneHeight(lane);
      }
      this.height += 4;
    }
    const names = sides.map(({ other, label, lanes, unit }) => [
      other && svg("text", { class: "side", y: this.tops.get(lanes[0]) - 2 }, label),
      lanes.map((lane) => svg("text", { y: this.y(lane) + 4 }, `${unit} ${lane.cpu}`)),
    ]);
    fill(
      configure(byId("lane-names"), { height: this.height }),
      svg("text", { y: 12 }, "time"),
      names,
    );
    this.width = this.scroller.clientWidth;
    configure(byId("lanes"), { width: this.width, height: this.height });
    this.extent = 2 * MARGIN + axis.lastColumn * this.step;
    byId("extent").style.width = `${Math.min(this.extent, WIDEST)}px`;
    this.overview.draw();
    this.scrollTo(this.left);
  }

  scrollTo(left) {
    this.origin = Math.round(clamp(left - WIDEST / 2, 0, Math.max(this.extent - WIDEST, 0)));
    this.scroller.scrollLeft = left - this.origin;
    this.draw();
  }

  followScrollBar() {
    const at = this.scroller.scrollLeft;
    if (this.origin + at === this.left) return;
    if (at < 1 || at > WIDEST - this.width - 1) this.scrollTo(this.origin + at);
    else this.draw();
  }

  draw() {
    const { axis } = this.report;
    this.left = this.origin + this.scroller.scrollLeft;
    // A step whose middle is out of view may still reach into it.
    this.from = axis.timeAt(this.columnAt(0) - WIDEST_STEP / 2);
    this.to = axis.timeAt(this.columnAt(this.width) + WIDEST_STEP / 2);
    this.overview.showView(axis.timeAt(this.columnAt(0)), axis.timeAt(this.columnAt(this.width)));
    drawLanes(this);
  }

  /** Scrolls so that an event lies at `x`, by default with room for what came before it. */
  centre(item, x = this.width * 0.6) {
    this.scrollTo(this.left + this.x(item.time) - x);
  }

  select(item) {
    this.chosen = item;
    const x = item.lane && this.x(item.time);
    const margin = Math.max(MARGIN, ((item.columns ?? 0) * this.step) / 2);
    if (item.lane && (x < margin || x > this.width - margin)) this.centre(item);
    else this.draw();
  }

  /** Scrolls the page too, if the chosen lane is above the screen or below `bottom`. */
  reveal(bottom) {
    if (!this.chosen.lane) return;
    const y = this.scroller.getBoundingClientRect().top + this.y(this.chosen.lane);
    if (y < 12 || y > bottom - 12) scrollBy(0, y - clamp(y, 80, bottom - 80));
  }

  /** Keeps the chosen event where it is, or else the middle of the view. */
  zoom(direction) {
    const chosenX = this.chosen.lane ? this.x(this.chosen.time) : -1;
    const x = chosenX >= 0 && chosenX <= this.width ? chosenX : this.width / 2;
    const column = this.columnAt(x);
    this.step = STEPS[clamp(STEPS.indexOf(this.step) + direction, 0, STEPS.length - 1)];
    this.layOut();
    this.scrollTo(this.left + this.columnX(column) - x);
  }
}
