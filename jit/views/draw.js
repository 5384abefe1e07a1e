// One graph as SVG text. It uses no browser, so the manual's pictures come from here too.

const CHARACTER = 6.7,
  LONGEST_LABEL = 34,
  MOST_OPERANDS = 6;
const FRAME_KINDS = ["io", "frame-pointer", "return-address"]; // These run side by side.

function escaped(text) {
  return String(text).replace(/[&<>"]/g, character => `&#${character.charCodeAt(0)};`);
}

function shortened(text, most) {
  if (text.length <= most) return text;
  const characters = [...text];
  if (characters.length <= most) return text;
  // Long names tend to differ at their ends.
  const tail = most >> 2;
  return [...characters.slice(0, most - tail - 1), "…", ...characters.slice(-tail)].join("");
}

function textWidth(text) {
  return text.replace(/[\u2e80-\u{10ffff}]/gu, "xx").length * CHARACTER;
}

// A graph lists rows of the table of nodes, which all phases and models share.
function nodesOf(data, rows) {
  return rows.map(row => {
    const [id, label, role, type, block, operand, inputs, line] = data.nodes[row];
    const edges = [];
    for (let at = 0; at < inputs.length; at += 3) {
      edges.push({
        source: inputs[at],
        kind: data.kinds[inputs[at + 1]],
        isBack: inputs[at + 2] > 0,
      });
    }
    return { id, label, role, type, block, operand, inputs: edges, line };
  });
}

// Where order matters or a constant is written in, a second line lists the inputs.
function operandLine(node, byId, isWrittenIn) {
  const named = edge =>
    isWrittenIn(edge.source) ? byId.get(edge.source).operand : `#${edge.source}`;
  const ofKind = name => node.inputs.filter(edge => edge.kind.name === name);
  const listed = [ofKind("value"), ofKind("memory"), ofKind("effect"), ofKind("control")].find(
    edges => edges.length > 1 || edges.some(edge => isWrittenIn(edge.source)),
  );
  const words = (listed ?? []).map(named).map(word => shortened(word, 18));
  if (/^(global:|cell )/.test(words[0])) words.shift(); // The label names the global already.
  if (words.length > MOST_OPERANDS) words.splice(MOST_OPERANDS, Infinity, "…");
  return shortened(words.join(", "), LONGEST_LABEL + 4);
}

function boxesAndWires(nodes, { constants = false, hidden = new Set(), only = null }) {
  const byId = new Map(nodes.map(node => [node.id, node]));
  const used = new Set(nodes.flatMap(node => node.inputs.map(edge => edge.source)));
  const isWrittenIn = id => !constants && used.has(id) && byId.get(id).operand !== null;
  const boxes = new Map(),
    wires = [];
  for (const node of nodes) {
    if (isWrittenIn(node.id) || (only && !only.has(node.id))) continue;
    const label = shortened(node.label, LONGEST_LABEL);
    const place = node.block === null ? "" : `B${node.block}`;
    const detail = [operandLine(node, byId, isWrittenIn), place].filter(Boolean).join(" · ");
    const text = Math.max(textWidth(`${node.id} ${label}`), textWidth(detail) * 0.92);
    const width = Math.max(text + 14, Math.min(node.inputs.length * 12, 240));
    const isPhi = /^\w*Phi\b/.test(label);
    const height = detail ? 34 : 22;
    boxes.set(node.id, new Item({ node, label, detail, isPhi, role: node.role, width, height }));
  }
  for (const to of boxes.values()) {
    for (const { source, kind, isBack } of to.node.inputs) {
      const from = boxes.get(source),
        bundle = FRAME_KINDS.includes(kind.name) ? "frame" : kind.name;
      if (!from || hidden.has(kind.name)) continue;
      wires.push({ from, to, kind: kind.name, mark: kind, bundle, isBack });
    }
  }
  return [[...boxes.values()], wires];
}

// A template tag that rounds numbers, to keep the text short and the same on every machine.
function svg(parts, ...values) {
  const show = value => (typeof value === "number" ? Math.round(value * 10) / 10 : value);
  return parts.reduce((text, part, index) => text + show(values[index - 1]) + part);
}

const HEADS = {
  normal: (x, y) => svg`M${x} ${y}l-3.5 -7h7z`,
  vee: (x, y) => svg`M${x} ${y}l-3 -7l3 2l3 -2z`,
  diamond: (x, y) => svg`M${x} ${y}l-3.5 -4l3.5 -4l3.5 4z`,
  box: (x, y) => svg`M${x - 2.5} ${y}v-5h5v5z`,
  dot: (x, y) => svg`M${x} ${y}a2.7 2.7 0 1 1 .1 0z`,
  tee: (x, y) => svg`M${x - 5} ${y - 1}v-3h10v3z`,
};

function stroke(mark, path, x, y) {
  const dashes = mark.dashes ? ` stroke-dasharray="${mark.dashes}"` : "";
  return `<path d="${path}" stroke-width="${mark.width}"${dashes}/><path class="head" d="${HEADS[mark.head](x, y)}"/>`;
}

// `clip` moves a y to the edge of what is painted, since a very long dashed line is slow to draw.
function route({ from, to, runs, start, end, isBack }, levels, clip) {
  const curve = (x0, y0, x1, y1, pull0, pull1) =>
    svg`V${y0}C${x0} ${pull0} ${x1} ${pull1} ${x1} ${y1}`;
  const bend = (x0, y0, x1, y1) =>
    x0 === x1 ? "" : curve(x0, y0, x1, y1, (y0 + y1) / 2, (y0 + y1) / 2);
  const turn = (x0, x1, y, depth) => curve(x0, y, x1, y, y + depth, y + depth);
  const above = clip(levels[to.top].top - 6);
  let path = svg`M${start} ${clip(from.y + from.height)}`,
    x = start,
    y = clip(levels[from.top].bottom);
  for (const [index, run] of (isBack ? [...runs].reverse() : runs).entries()) {
    const top = clip(levels[run.top].top),
      bottom = clip(levels[run.bottom].bottom);
    path += isBack && !index ? turn(x, run.x, y, 18) : bend(x, y, run.x, isBack ? bottom : top);
    [x, y] = [run.x, isBack ? top : bottom];
  }
  return (
    path + (isBack ? turn(x, end, above, -15) : bend(x, y, end, above)) + svg`V${clip(to.y - 4)}`
  );
}

function classes(marks) {
  return Object.keys(marks).reduce((text, name) => (marks[name] ? `${text} ${name}` : text), "");
}

function drawWire(wire, levels, clip, marks) {
  const { mark } = wire,
    [from, to] = [wire.from.node.id, wire.to.node.id];
  const own = marks?.edge(from, to, mark) ?? {};
  const title = `${mark.words}: #${from} to #${to}${own.shortcut ? ", through hidden checks" : ""}`;
  const line = stroke(mark, route(wire, levels, clip), wire.end, wire.to.y);
  const ends = `data-from="${from}" data-to="${to}"`;
  return `<g class="edge ${mark.name}${classes(own)}" ${ends}><title>${title}</title>${line}</g>`;
}

function drawBox({ node, label, detail, x, y, width, height }, marks) {
  const own = marks?.node(node) ?? {},
    left = x - width / 2;
  const radius = { control: 0, value: 11, state: 11 }[node.role] ?? 5;
  const second =
    detail && svg`<text class="detail" x="${x}" y="${y + 28}">${escaped(detail)}</text>`;
  return (
    `<g class="node role-${node.role}${classes(own)}" data-id="${node.id}">` +
    `<title>${escaped([node.label, node.type].filter(Boolean).join(" : "))}</title>` +
    svg`<rect x="${left}" y="${y}" width="${width}" height="${height}" rx="${radius}"/>` +
    svg`<text x="${x}" y="${y + 15}"><tspan class="id">${node.id}</tspan> ${escaped(label)}</text>` +
    second +
    (own.new ? svg`<circle cx="${left + 1}" cy="${y + 1}" r="3.5"/>` : "") +
    (own.removed ? svg`<path d="M${left - 4} ${y - 4}l9 9m0 -9l-9 9"/>` : "") +
    "</g>"
  );
}

// Options: `constants` draws them as nodes, `hidden` names kinds of edge to leave out, `only`
// limits the picture to some ids, and `isNarrow` asks for few nodes in a row.
function arrange(nodes, options = {}) {
  const [boxes, wires] = boxesAndWires(nodes, options);
  const { width, height, levels } = layout(boxes, wires, options.isNarrow ? 290 : 600);
  const byId = new Map(boxes.map(box => [box.node.id, box]));
  return { width: Math.ceil(width), height: Math.ceil(height), boxes: byId, wires, levels };
}

// The part of a graph between two heights, with the classes that some `marks` give it.
function drawGraph({ boxes, wires, levels }, top = -Infinity, bottom = Infinity, marks = null) {
  const clip = y => Math.min(Math.max(y, top), bottom);
  const isNear = ({ from, to }) => Boolean(marks?.isNear(from.node.id, to.node.id));
  const passing = new Map(),
    drawn = [];
  for (const wire of wires) {
    const { from, to, lanes, kind } = wire;
    if (Math.max(from.y, to.y) < top || Math.min(from.y, to.y) > bottom) continue;
    // Hundreds of edges may leave the window along one track. One of them stands for all.
    if (to.y > bottom && lanes.length === 1) {
      const key = `${from.y < top || from.node.id} ${lanes[0].x} ${kind}`;
      if (!passing.has(key) || isNear(wire)) passing.set(key, wire);
    } else drawn.push(wire);
  }
  drawn.push(...passing.values());
  drawn.sort((a, b) => isNear(a) - isNear(b));
  return [
    ...drawn.map(wire => drawWire(wire, levels, clip, marks)),
    ...[...boxes.values()].filter(box => clip(box.y) === box.y).map(box => drawBox(box, marks)),
  ].join("\n");
}

// A short edge for a legend, 46 wide and 12 high.
function drawSample(mark) {
  const line = stroke(mark, "M0 0V40", 0, 44);
  return `<g class="edge ${mark.name}" transform="translate(0 6) rotate(-90)">${line}</g>`;
}
