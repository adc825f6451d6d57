// Choosing an event or a step: by a click, a key, its name, or the page's address.

const FAR = 100; // events, with Shift

class Guide {
  constructor(report) {
    this.report = report;
    this.side = report.sides.find((each) => each.first);
    this.timeline = new Timeline(report, this);
    this.opening = this.openingItem();
    this.timeline.start(this.opening);
    this.showJumps();
    this.show(this.opening);
    if (location.hash) this.followAddress();
    addEventListener("hashchange", () => this.followAddress());
    addEventListener("keydown", (press) => this.obey(press));
    addEventListener("keyup", () => this.isWalking && this.writeAddress("replaceState"));
    byId("go").addEventListener("keydown", ({ key, target }) => {
      if (key === "Enter") this.goToName(target.value.trim());
      if (key === "Escape") byId("scroller").focus();
    });
  }

  get chosen() {
    return this.timeline.chosen;
  }

  openingItem() {
    const { chosen, divergence, told, unmet } = this.report;
    const steps = told?.steps ?? [];
    const telling =
      steps.find((step) => step.isDecisive) ?? steps.findLast((step) => step.conflicts.length);
    // Where the locks are held tells more of a deadlock than how it began.
    // A run of slices has no lock events, and its end is only the launcher's.
    const showsLocks = this.side.outcome.kind === "deadlock" && !this.side.hasSlices;
    const step = showsLocks ? undefined : telling;
    const start = this.firstOfCommand() ?? this.side.first;
    return (
      chosen[0] ??
      divergence ??
      step ??
      (endedWell(this.side) && !unmet.length ? start : this.side.last)
    );
  }

  /** A Linux command's first system call, which comes after many of its launcher's. */
  firstOfCommand() {
    const { descriptions, lanes } = this.side;
    if (!descriptions.some((each) => each.at(-1))) return undefined;
    const isOwn = (number) => descriptions[number][1] === "syscall" && !descriptions[number].at(-1);
    return closest(
      lanes.map((lane) => lane.at(lane.described.findIndex(isOwn))),
      0,
    );
  }

  showJumps() {
    const jumps = [
      ["Start", this.side.first],
      ["Command", this.firstOfCommand()],
      ["First divergence", this.report.divergence],
      ...this.report.chosen.map((event) => [nameOf(event), event]),
      ["End", this.side.last],
    ];
    fill(
      byId("jumps"),
      jumps.map(([label, event]) => event && button(label, () => this.choose(event))),
    );
  }

  show(item) {
    this.timeline.select(item);
    showChosen(item, this);
    markInStory(item);
    this.notify();
    byId("scroller").focus({ preventScroll: true });
  }

  showInView(item) {
    this.show(item);
    document.body.classList.add("docked");
    const sheet = byId("inspector");
    const isOverPage = getComputedStyle(sheet).position === "fixed";
    this.timeline.reveal(isOverPage ? sheet.getBoundingClientRect().top : innerHeight);
  }

  /** A walk with the arrow keys is one entry of the history, however long it is. */
  choose = (item, { isWalk = false, isRepeat = false } = {}) => {
    this.showInView(item);
    // Browsers limit how often an address may change, so a held key leaves that to its release.
    if (!isRepeat) this.writeAddress(isWalk && this.isWalking ? "replaceState" : "pushState");
    this.isWalking = isWalk;
  };

  writeAddress(how) {
    const { side, isStep, number } = this.chosen;
    const name = isStep ? `step-${number}` : nameOf(this.chosen);
    const hash = `#${side.position ? `${side.label}/` : ""}${name}`;
    if (hash !== location.hash) history[how](null, "", hash);
  }

  followAddress() {
    this.isWalking = false;
    if (!location.hash) return this.show(this.opening);
    const [name, label] = location.hash.slice(1).replace(/%3a/gi, ":").split("/").reverse();
    const side = this.report.sides.find((each) => each.label === label) ?? this.side;
    const item = this.find(side, name);
    if (item) this.showInView(item);
  }

  goToName(name) {
    const item = this.find(this.chosen.side, name);
    if (item) this.choose(item);
  }

  goTo(side, cpu, id, options) {
    const event = this.findEvent(side, cpu, id);
    if (event) this.choose(event, options);
  }

  /** Says why, if there is nothing of that name to show. */
  find(side, name) {
    const [, cpu, id] = /^(\d{1,2}) *: *(\d{1,10})$/.exec(name.replaceAll(",", "")) ?? [];
    if (cpu) return this.findEvent(side, Number(cpu), Number(id));
    const step = side.steps.find((each) => nameOf(each) === name.replace("-", " "));
    const item =
      step ??
      new Map([
        ["start", side.first],
        ["end", side.last],
      ]).get(name);
    return (
      item ??
      this.notify(`“${name}” is not an event. Write its ${side.unit} and its number, as in 0:12.`)
    );
  }

  findEvent(side, cpu, id) {
    const has = (each) => id < each?.counts[cpu];
    const owner = [side, side.other].find(has);
    if (cpu >= side.cpus && !owner)
      return this.notify(`There is no ${side.unit} ${cpu}. The last one is ${side.cpus - 1}.`);
    if (!owner)
      return this.notify(
        `${side.unit} ${cpu} has no event ${id}. It has ${number(side.counts[cpu])}, numbered from 0.`,
      );
    const command = `${this.report.command} --event ${cpu}:${id} -o event-${cpu}-${id}.html --force`;
    return (
      owner.event(cpu, id) ??
      this.notify(
        `Event ${cpu}:${id} is summarised. This makes a page that has it: `,
        html("code", {}, command),
      )
    );
  }

  notify(...words) {
    fill(byId("notice"), words);
    if (words.length) byId("notice").scrollIntoView({ block: "nearest" });
  }

  obey(press) {
    const key = press.key.toLowerCase();
    // Outside the timeline and the inspector, keys that scroll are left to do so.
    const isMine = key.length === 1 || press.target.closest("#timeline, #inspector");
    if (!isMine || press.target === byId("go") || press.ctrlKey || press.metaKey || press.altKey)
      return;
    const move = this.moves(press.shiftKey ? FAR : 1)[key];
    const options = { isWalk: key.startsWith("arrow") || press.repeat, isRepeat: press.repeat };
    const item = move?.(this.chosen);
    if (item) this.choose(item, options);
    else if (key === "g") byId("go").select();
    else if ("+=-".includes(key)) this.timeline.zoom(key === "-" ? -1 : 1);
    else if (!move) return;
    press.preventDefault();
  }

  /** Where each key leads from an event or a step, if anywhere. */
  moves(stride) {
    const { divergence, told } = this.report;
    const lanes = this.timeline.lanes.filter((lane) => lane.ids.length);
    const across =
      (by) =>
      ({ lane, time }) =>
        lane && lanes[lanes.indexOf(lane) + by]?.nearest(time);
    return {
      arrowleft: (item) => along(item, -stride),
      arrowright: (item) => along(item, stride),
      arrowup: across(-1),
      arrowdown: across(1),
      home: (item) => item.side.first,
      end: (item) => item.side.last,
      c: (item) => this.causeOf(item),
      s: (item) => !item.isStep && twinOf(item),
      d: () => divergence,
      n: (item) => told && nextStep(item, told.steps, 1),
      p: (item) => told && nextStep(item, told.steps, -1),
    };
  }

  /** Of several the latest, and of none the one before it. */
  causeOf(item) {
    const { side } = item;
    if (item.isStep) return item.conflicts.at(-1) ?? nextStep(item, side.steps, -1);
    const timeOf = (key) => side.event(...key)?.time ?? 0;
    const [cause = [item.cpu, item.id - 1]] = causeKeys(item).sort((a, b) => timeOf(b) - timeOf(a));
    return cause[1] < 0
      ? this.notify(`Nothing happened before ${nameOf(item)}.`)
      : this.findEvent(side, ...cause);
  }
}

/** The event that is so many further in its lane. A step of the story counts for one too. */
function along(item, by) {
  const { lane, time } = item;
  if (!lane) return nextStep(item, item.side.steps, Math.sign(by));
  const index = item.isStep ? lane.indexAt(time) - (by > 0) : item.index;
  const ahead = (each) => each && (each.time - time) * by > 0;
  const event = lane.at(clamp(index + by, 0, lane.ids.length - 1));
  return closest([event, ...(Math.abs(by) > 1 ? [] : lane.steps)].filter(ahead), time);
}

function nextStep(item, steps, by) {
  if (item.isStep) return item.side.steps[item.side.steps.indexOf(item) + by];
  const ahead = steps.filter((step) => (step.time - item.time) * by > 0);
  return closest(ahead, item.time) ?? steps.at(by > 0 ? 0 : -1);
}
