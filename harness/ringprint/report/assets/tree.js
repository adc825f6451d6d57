// The top of the Merkle tree, with the branches that differ.

// A node is its name, or a list of its name and two children. docs/internals/fingerprint.md defines it.
const SHAPE = [
  "fingerprint",
  ["state", [null, "event", "syscall"], [null, "lock", "context"]],
  ["machine", [null, "memory", "registers"], "io"],
];
const NODE = { width: 82, step: 88, levels: [0, 72, 150, 176] };

function showTree({ comparison, sides }) {
  const trees = comparison?.trees ?? [sides[0].tree];
  const rows = comparison?.differs.length ? trees.length : 1;
  const height = 26 + 13 * rows;
  const [edges, nodes] = [[], []];
  let leaves = 0;

  // Draws a subtree, and returns where its root is and whether anything in it differs.
  function place(shape, depth) {
    const [name, ...below] = [shape].flat();
    const children = below.map((child) => place(child, depth + 1));
    const x = children.length
      ? (children[0].x + children[1].x) / 2
      : NODE.width / 2 + NODE.step * leaves++;
    const y = NODE.levels[children.length ? depth : 3];
    const digests = trees.map((tree) => tree[name]);
    const differs = name
      ? digests.some((each) => each !== digests[0])
      : children.some((c) => c.differs);
    const bottom = name ? y + height : y;
    for (const child of children) {
      const middle = (bottom + child.y) / 2;
      const d = `M${x} ${bottom}C${x} ${middle} ${child.x} ${middle} ${child.x} ${child.y}`;
      edges.push(svg("path", { d, class: ["branch", child.differs && "differs"] }));
    }
    nodes.push(
      name
        ? treeNode(name, differs ? digests : digests.slice(0, 1), x, y, height)
        : svg("circle", { cx: x, cy: y, r: 3, class: ["joint", differs && "differs"] }),
    );
    return { x, y, differs };
  }

  place(SHAPE, 0);
  const viewBox = `-2 -2 ${NODE.step * (leaves - 1) + NODE.width + 4} ${NODE.levels[3] + height + 4}`;
  const note = rows > 1 ? `${sides[0].label} above ${sides[1].label}` : sides[0].hash;
  fill(
    byId("tree"),
    html("h2", {}, "Merkle tree ", html("span", { class: "quiet" }, note)),
    svg("svg", { viewBox }, edges, nodes),
  );
}

function treeNode(name, digests, x, y, height) {
  const state = digests.length > 1 ? "differs" : digests[0] == null && "absent";
  const top = (height - 13 * digests.length) / 2 + 4;
  return svg(
    "g",
    { class: ["node", state], transform: `translate(${x} ${y})`, "data-node": name },
    svg("title", {}, [name, ...digests.map((each) => each ?? "absent")].join("\n")),
    svg("rect", { x: -NODE.width / 2, width: NODE.width, height, rx: 7 }),
    svg("text", { y: top, class: "name" }, name),
    digests.map((digest, at) =>
      svg("text", { y: top + 13 * (at + 1), class: "digest" }, digest?.slice(0, 10) ?? "absent"),
    ),
  );
}
