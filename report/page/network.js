"use strict";
// A network's layers: the graph, the traffic of each below it, and what is said of one layer.

const layers = rowsOf("layer");
const layerName = ({ name, op }) => name.replace(/^[A-Za-z]+:/, "") || op;
const layerTitle = (layer) => `Layer ${layer.index}, ${layer.op}` + (layer.name ? `: ${layerName(layer)}` : "");
const shapeText = (shape) => shape?.join("x") ?? "";

function countText(count) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${+(count / 1000 ** step).toPrecision(3)}${["", " k", " M", " G", " T"][step]}`;
}

// A layer keeps its lane until its last reader, so no edge runs through a node.
function linkLayers() {
  const producers = new Map();
  for (const layer of layers) {
    const sources = new Set(layer.input_tensors.map(({ index }) => producers.get(index)).filter(Boolean));
    Object.assign(layer, { sources: [...sources], readers: [], tasks: [] });
    sources.forEach((source) => source.readers.push(layer));
    layer.output_tensors.forEach(({ index }) => producers.set(index, layer));
  }
  const freeFrom = [];
  for (const layer of layers) {
    const free = freeFrom.findIndex((index) => index <= layer.index);
    layer.lane = free < 0 ? freeFrom.length : free;
    freeFrom[layer.lane] = layer.readers.at(-1)?.index ?? layer.index + 1;
  }
  return freeFrom.length;
}

const laneCount = linkLayers();

// Each is a list of [legend, colour, function from layer to amount].
const MEASURES = {
  bytes: {
    text: sizeText,
    parts: [
      ["features read", "--c0", ({ bytes_by_operand: { input, ew } }) => input + ew],
      ["weights read", "--c3", ({ bytes_by_operand: { weights, bs, bn } }) => weights + bs + bn],
      ["written", "--c1", (layer) => layer.bytes_written],
    ],
  },
  "multiply-adds": { text: countText, parts: [["multiply-adds", "--c2", (layer) => layer.macs]] },
  tasks: { text: String, parts: [["tasks", "--c5", (layer) => layer.task_count]] },
};

function layerFigures(layer) {
  if (!layer.task_count) return layer.device === "npu" ? "no tasks" : `on the ${layer.device.toUpperCase()}`;
  const unknown = layer.uncounted_tasks ? `, without ${counted(layer.uncounted_tasks, "unknown task")}` : "";
  return `${counted(layer.task_count, "task")}, ${countText(layer.macs)} multiply-adds, ` +
    `${sizeText(layer.bytes_read)} read, ${sizeText(layer.bytes_written)} written${unknown}`;
}

// `colourOf` names a layer's colour; `chosenLayer` and `choose` read and set the choice.
function makeNetwork(colourOf, chosenLayer, choose) {
  const [LEFT, NARROWEST, WIDEST, LABELLED, BARS] = [72, 7, 64, 11, 64];
  const lane = Math.min(13, 90 / laneCount);
  const graphEnd = 12 + laneCount * lane;
  const labels = layers.length * LABELLED < innerWidth - 120 ? 84 : 0;
  const base = graphEnd + BARS + 4;
  const measure = make("select", ...Object.keys(MEASURES).map((name) => make("option", name)));
  measure.setAttribute("aria-label", "Measure");
  const hint = make("span.fill", "Click a layer. Hollow ones have no tasks.");
  const legend = make("span.keys");
  let column = NARROWEST;
  const x = (layer) => LEFT + (layer.index + 0.5) * column;
  const y = (layer) => graphEnd - (layer.lane + 0.5) * lane - 4;

  function paintEdge(pen, source, layer) {
    const bend = x(layer) - column;
    pen.beginPath();
    pen.moveTo(x(source), y(source));
    pen.lineTo(bend, y(source));
    pen.bezierCurveTo(bend + column / 2, y(source), bend + column / 2, y(layer), x(layer), y(layer));
    pen.stroke();
  }

  function paintGraph(pen, colour) {
    for (const layer of layers) {
      for (const source of layer.sources) {
        pen.strokeStyle = colour([source, layer].includes(chosenLayer()) ? "--ink" : "--c7");
        paintEdge(pen, source, layer);
      }
    }
    for (const layer of layers) {
      pen.fillStyle = colour(layer.task_count ? colourOf(layer) : "--paper");
      pen.strokeStyle = layer.task_count ? pen.fillStyle : colour("--faint");
      pen.beginPath();
      pen.arc(x(layer), y(layer), Math.max(1, Math.min(4.5, column / 2 - 1, lane / 2)), 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }

  function paintBars(pen, colour) {
    const { text, parts } = MEASURES[measure.value];
    const sum = (layer) => parts.reduce((amount, [, , of]) => amount + of(layer), 0);
    const most = layers.reduce((amount, layer) => Math.max(amount, sum(layer)), 1);
    const width = Math.max(1, Math.min(column - 2, 20));
    for (const layer of layers) {
      let top = base;
      for (const [, name, of] of parts) {
        const height = (of(layer) / most) * BARS;
        pen.fillStyle = colour(name);
        pen.fillRect(x(layer) - width / 2, (top -= height), width, height);
      }
    }
    pen.fillStyle = colour("--line");
    pen.fillRect(LEFT, base, layers.length * column, 1);
    withProperties(pen, { fillStyle: colour("--faint"), textAlign: "right" });
    pen.fillText(text(most), LEFT - 4, base - BARS + 4);
    pen.fillText("0", LEFT - 4, base - 2);
    legend.replaceChildren(...parts.map(([name, colourName]) => legendKey(name, colourName)));
  }

  function paintLabels(pen) {
    pen.textAlign = labels ? "right" : "center";
    if (!labels) return ticks(0, layers.length - 1, layers.length * column / 90).forEach((i) => pen.fillText(i, x(layers[i]), base + 10));
    pen.rotate(-Math.PI / 2);
    for (const layer of layers) pen.fillText(layer.op.replace("Operator", ""), -base - 4, x(layer), labels - 2);
  }

  const canvas = makeCanvas(base + 6 + (labels || 14), (pen, width, colour) => {
    column = Math.min(WIDEST, (width - LEFT - 10) / layers.length);
    pen.fillStyle = colour("--chosen");
    if (chosenLayer()) pen.fillRect(x(chosenLayer()) - column / 2, 0, column, canvas.clientHeight);
    paintGraph(pen, colour);
    paintBars(pen, colour);
    paintLabels(pen);
  });
  canvas.style.minWidth = Math.min(LEFT + 10 + layers.length * NARROWEST, 8000) + "px";
  const layerAt = ({ offsetX }) => layers[Math.floor((offsetX - LEFT) / column)];
  canvas.addEventListener("mousemove", (event) => {
    const layer = layerAt(event);
    if (layer) hint.textContent = `${layerTitle(layer)}; ${layerFigures(layer)}`;
  });
  canvas.addEventListener("click", (event) => layerAt(event) && choose(layerAt(event)));
  measure.addEventListener("change", canvas.redraw);
  const scroller = make("div.wide", canvas);
  const panel = make("div.panel.flat", make("div.bar", make("h2", "Network"), hint, legend, measure), scroller);

  function redraw() {
    canvas.redraw();
    const at = chosenLayer() && x(chosenLayer()) - scroller.scrollLeft;
    if (at < 0 || at > scroller.clientWidth) scroller.scrollLeft += at - scroller.clientWidth / 2;
  }
  return { redraw, panel: withProperties(panel, { id: "network", hidden: !layers.length }) };
}

function layerNote(layer, choose) {
  const tensor = (role, shapes) => ({ name, dtype, constant, scale, zero_point: zero }, i) => {
    const quantized = scale === undefined ? "" : `; scale ${scale}, zero point ${zero}`;
    const chip = make("span.chip.mono", make("span.faint", constant ? "constant " : role), `${dtype} ${shapeText(shapes[i])}`);
    return shapes[i].length ? withProperties(chip, { title: name + quantized }) : null;
  };
  const neighbours = (label, list) => list.map((other) =>
    withProperties(make("button.chip", `${label} ${other.index} ${other.op}`), { onclick: () => choose(other) }));
  const attributes = Object.entries(layer.attributes).map(([name, value]) => `${name} ${JSON.stringify(value)}`).join(", ");
  return make("div.layer",
    make("p.note", make("b", layerTitle(layer)), make("div.faint", layerFigures(layer))),
    make("p.note",
      ...layer.input_tensors.map(tensor("in ", layer.inputs)), ...layer.output_tensors.map(tensor("out ", layer.outputs)),
      ...neighbours("from", layer.sources), ...neighbours("to", layer.readers)),
    attributes ? make("p.note.key.faint", attributes) : null);
}

const layerText = (layer) => (layer ? `layer:${layer.index} ${layer.op} ${layer.name}` : "");

// Puts a heading before each layer's tasks.
function groupByLayer(shown) {
  const headingOf = (layer) => ({
    layer,
    heading: () => [make("b", `${layer.index} ${layer.op}`), make("span", layerName(layer)), make("span.faint", shapeText(layer.outputs[0]))],
  });
  return shown.flatMap((task, i) => (task.layer && task.layer !== shown[i - 1]?.layer ? [headingOf(task.layer), task] : task));
}

function makeLayersView(choose) {
  const ifTasks = (text) => (layer) => (layer.task_count ? text(layer) : "");
  return {
    items: layers,
    text: (l) => `${layerText(l)} ${l.device} ${l.computes.join(" ")}`,
    list: new LongList([
      ["Layer", "38px", (l) => l.index],
      ["Operator", "104px", (l) => withProperties(make(l.device === "npu" ? "span" : "span.faint", l.op), { title: l.op })],
      ["Name", "minmax(0, 1fr)", (l) => withProperties(make("span", layerName(l)), { title: l.name })],
      ["Output", "98px", (l) => shapeText(l.outputs[0])],
      ["Tasks", "38px", (l) => l.task_count || (l.device === "npu" ? "" : make("span.faint", l.device))],
      ["MACs", "46px", ifTasks((l) => countText(l.macs))],
      ["Read", "66px", ifTasks((l) => sizeText(l.bytes_read))],
      ["Written", "66px", ifTasks((l) => sizeText(l.bytes_written))],
    ], choose),
  };
}
