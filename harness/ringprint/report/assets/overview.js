// The whole run in a strip: how many events each CPU has over time, and which part is in view.

class Overview {
  constructor(report, guide) {
    this.report = report;
    this.element = byId("overview");
    this.rows = report.sides.flatMap((side) =>
      side.density.map((bins, cpu) => ({ side, cpu, bins })),
    );
    this.bins = this.rows[0].bins.length;
    this.rowHeight = clamp(Math.floor(36 / this.rows.length), 2, 8);
    this.height = this.rowHeight * this.rows.length;
    this.view = svg("rect", { class: "view", y: 1, height: this.height + 6, rx: 2 });
    this.element.setAttribute("height", this.height + 14);
    this.element.addEventListener("click", (click) => this.go(click, guide));
  }

  x(time) {
    return (this.width * time) / (this.bins * this.report.binWidth);
  }

  draw() {
    const { binWidth, windows, axis, divergence } = this.report;
    this.width = this.element.clientWidth;
    const most = Math.max(1, ...this.rows.map((row) => Math.max(...row.bins)));
    const cells = this.rows.map(({ bins }, row) =>
      bins.map(
        (events, bin) =>
          events > 0 &&
          svg("rect", {
            x: this.x(bin * binWidth),
            y: 4 + row * this.rowHeight,
            width: this.x(binWidth),
            height: this.rowHeight - (this.rowHeight > 2 ? 1 : 0),
            opacity: (0.15 + (0.7 * events) / most).toFixed(2),
          }),
      ),
    );
    const detail = ([start, stop]) => {
      const width = Math.max(6, Math.min(this.x(stop), this.width) - this.x(start));
      const x = Math.min(this.x(start), this.width - width);
      return svg("rect", { class: "detail", x, y: this.height + 10, width, height: 3, rx: 1.5 });
    };
    const marker = divergence && this.x(divergence.time + 0.5);
    fill(
      this.element,
      svg("g", { class: "density" }, cells),
      axis.gaps.length > 0 && windows.map(detail),
      this.view,
      divergence && svg("path", { class: "marker", d: `M${marker} 0v${this.height + 8}` }),
    );
  }

  showView(from, to) {
    const width = Math.max(4, this.x(to + 1) - this.x(from));
    configure(this.view, { x: Math.min(this.x(from), this.width - width), width });
  }

  go(click, guide) {
    const { binWidth, windows, sides } = this.report;
    const time = (click.offsetX / this.width) * this.bins * binWidth;
    const bin = clamp(Math.floor(time / binWidth), 0, this.bins - 1);
    const isShown = windows.some(
      ([start, stop]) => start < (bin + 2) * binWidth && stop > (bin - 1) * binWidth,
    );
    if (isShown) return guide.choose(sides.find((side) => side.first).nearest(time));
    const { side, cpu, bins } = this.rows.reduce((a, b) => (b.bins[bin] > a.bins[bin] ? b : a));
    guide.goTo(
      side,
      cpu,
      bins.slice(0, bin).reduce((sum, each) => sum + each, 0),
    );
  }
}
