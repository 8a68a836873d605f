"use strict";
// The page of one capture: a timeline, a memory map, lists, and the chosen task's words.

const KINDS = ["other", "GEMM", "convolution", "depthwise", "element-wise", "LUT load", "pooling"];
const kindColour = (kind) => "--c" + ((kind + 7) % 8);
const [capture] = rowsOf("capture");
const [end] = rowsOf("end");
const findings = rowsOf("finding");
const tasks = rowsOf("task");
const submits = [];
const buffers = rowsOf("buffer");
const words = ["0".repeat(16)];
let chosen = null;
let chosenLayer = null;
let linkedField = "";

// Undoes what report/capture.c does to keep the page small.
function unpackWords() {
  const lastOfLength = new Map();
  for (const task of tasks) {
    task.words = lastOfLength.get(task.word_count)?.slice() ?? new Uint32Array(task.word_count);
    for (let i = 0; i < task.changes.length; i += 2) {
      const word = task.changes[i + 1];
      task.words[task.changes[i]] = typeof word === "string" ? words.push(word) - 1 : word;
    }
    lastOfLength.set(task.word_count, task.words);
  }
}

// Rows come in order of events, which tells when each buffer lived and what belongs to each submit.
function linkRows() {
  const bufferOf = new Map();
  const submitOf = new Map();
  const lastOnCore = [];
  for (const row of allRows) {
    const job = submits.at(-1);
    if (row.row === "buffer") {
      const name = row.role || "buf" + row.buffer;
      Object.assign(row, { name, start: Number(row.address), from: submits.length, to: Infinity });
      bufferOf.set(row.buffer, row);
    } else if (row.row === "free" && bufferOf.has(row.buffer)) {
      bufferOf.get(row.buffer).to = submits.length;
    } else if (row.row === "submit") {
      submitOf.set(row.submit, Object.assign(row, { position: submits.length, lanes: [], byIndex: new Map(), findings: [] }));
      submits.push(row);
    } else if (row.row === "done" && submitOf.has(row.submit)) {
      submitOf.get(row.submit).done = row;
    } else if (row.row === "task") {
      const lane = (job.lanes[row.core] ??= []);
      Object.assign(row, { job, before: lastOnCore[row.core], layer: layers[row.layer], findings: [] });
      lastOnCore[row.core] = row;
      row.layer?.tasks.push(row);
      lane.push(row);
      job.byIndex.set(`${row.core} ${row.task}`, row);
    } else if (row.row === "finding" && submitOf.has(row.submit)) {
      const owner = submitOf.get(row.submit);
      const task = owner.byIndex.get(`${row.core} ${row.task}`);
      (task ?? owner).findings.push(row);
      row.subject = task ?? owner.lanes.flat()[0];
    }
  }
}

unpackWords();
linkRows();

function liveBuffers(job) {
  if (!job) return buffers;
  const live = buffers.filter((b) => b.from <= job.position && job.position < b.to && b.domain === job.domain);
  return live.sort((a, b) => a.start - b.start);
}

function placeText(live, address) {
  const buffer = live.find((b) => b.start <= address && address < b.start + b.size);
  return buffer ? `${buffer.name}+${hex(address - buffer.start)}` : hex(address);
}

function timeText(ns) {
  const step = Math.min(3, Math.floor(Math.log10(Math.max(ns, 1)) / 3));
  return `${+(ns / 1000 ** step).toPrecision(6)} ${["ns", "µs", "ms", "s"][step]}`;
}

function makeTimeline() {
  const [LEFT, LANE] = [56, 22];
  const cores = tasks.reduce((most, task) => Math.max(most, task.core + 1), 1);
  const axis = make("select", make("option", "by order"), make("option", "by time"));
  axis.setAttribute("aria-label", "Axis");
  axis.hidden = !submits.some((job) => job.done?.t > job.t);
  const hint = make("span.fill", "Click a task. Scroll to zoom, drag to move.");
  let whole, view;

  // A capture times submits, not tasks, so a submit's tasks share its span equally.
  function layOut() {
    let next = 0;
    whole = { low: Infinity, high: 1 };
    for (const job of submits) {
      const longest = Math.max(1, ...job.lanes.filter(Boolean).map((lane) => lane.length));
      job.left = axis.selectedIndex ? job.t : next;
      job.right = axis.selectedIndex ? Math.max(job.t + 1, job.done?.t ?? 0) : (next += longest);
      const share = (job.right - job.left) / longest;
      job.lanes.forEach((lane) => lane.forEach((task, i) => {
        task.left = job.left + i * share;
        task.right = task.left + share;
      }));
      whole = { low: Math.min(whole.low, job.left), high: Math.max(whole.high, job.right) };
    }
    view = whole = { low: Math.min(whole.low, whole.high - 1), high: whole.high };
  }

  const pixel = (at) => LEFT + ((at - view.low) / (view.high - view.low)) * (plotWidth - LEFT - 10);
  const position = (x) => view.low + ((x - LEFT) / (plotWidth - LEFT - 10)) * (view.high - view.low);
  let plotWidth = 1000;

  function paintBox(pen, { left, right }, y, height) {
    const [from, to] = [Math.max(LEFT, pixel(left)), pixel(right)];
    if (to >= LEFT && from <= plotWidth) pen.fillRect(from, y, Math.max(1, to - from - (to - from > 4)), height);
  }

  const canvas = makeCanvas(cores * LANE + 32, (pen, width, colour) => {
    plotWidth = width;
    for (const [i, job] of submits.entries()) {
      pen.fillStyle = colour(job.done?.error ? "--bad" : i % 2 ? "--faint" : "--line");
      paintBox(pen, job, 5, 4);
    }
    for (const task of tasks) {
      pen.fillStyle = colour(kindColour(task.kind));
      paintBox(pen, task, 12 + task.core * LANE, LANE - 4);
    }
    pen.fillStyle = colour("--bad");
    for (const { subject } of findings) if (subject) paintBox(pen, subject, 12 + subject.core * LANE, 5);
    pen.fillStyle = colour("--ink");
    if (chosen) paintBox(pen, chosen, 10 + chosen.core * LANE, LANE);
    pen.fillStyle = colour("--faint");
    for (let core = 0; core < cores; core++) pen.fillText("core " + core, 10, 21 + core * LANE);
    for (const at of ticks(view.low, view.high, width / 130)) {
      pen.textAlign = pixel(at) > width - 50 ? "right" : "left";
      pen.fillText(axis.selectedIndex ? timeText(at) : at.toLocaleString("en"), pixel(at), cores * LANE + 21);
    }
  });

  function taskAt({ offsetX, offsetY }) {
    const [at, core] = [position(offsetX), Math.floor((offsetY - 10) / LANE)];
    const distance = (task) => Math.max(task.left - at, at - task.right);
    const nearest = tasks.reduce((best, t) => (t.core === core && (!best || distance(t) < distance(best)) ? t : best), null);
    return nearest && distance(nearest) < position(4) - position(0) ? nearest : null;
  }

  function moveTo(low, span) {
    span = Math.max(4, Math.min(span, whole.high - whole.low));
    low = Math.max(whole.low, Math.min(low, whole.high - span));
    view = { low, high: Math.min(whole.high, low + span) };
    canvas.redraw();
  }

  let dragged = 0;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const [at, factor] = [position(event.offsetX), event.deltaY < 0 ? 0.7 : 1 / 0.7];
    moveTo(at - (at - view.low) * factor, (view.high - view.low) * factor);
  }, { passive: false });
  canvas.addEventListener("mousedown", () => (dragged = 0));
  canvas.addEventListener("mousemove", (event) => {
    if (event.buttons) {
      dragged += Math.abs(event.movementX);
      return moveTo(position(LEFT - event.movementX), view.high - view.low);
    }
    const task = taskAt(event);
    if (task) hint.textContent = `submit ${task.submit}, task ${task.task}: ${task.summary}`;
  });
  canvas.addEventListener("click", (event) => dragged < 4 && visitTask(taskAt(event)));
  axis.addEventListener("change", () => {
    layOut();
    canvas.redraw();
  });
  layOut();
  const keys = [...new Set(tasks.map((task) => task.kind))].sort().map((kind) => legendKey(KINDS[kind], kindColour(kind)));
  return { canvas, panel: make("div.panel.flat", make("div.bar", make("h2", "Timeline"), hint, ...keys, axis), canvas) };
}

function makeMemoryMap() {
  const hint = make("span.fill", "Buffers by address, without gaps; widths follow the square root of size.");
  const describe = (b) => `${b.name}: ${sizeText(b.size)} at ${b.address}`;
  let boxes = [];

  function paintBuffer(pen, colour, { buffer, left, width }) {
    pen.fillStyle = colour("--line");
    pen.fillRect(left, 6, Math.max(1, width - (width > 4 ? 2 : 0)), 16);
    for (const [role, address, bytes] of chosen?.extents ?? []) {
      const from = Math.max(0, (address - buffer.start) / buffer.size);
      const to = Math.min(1, (address + Math.max(bytes, 1) - buffer.start) / buffer.size);
      pen.fillStyle = colour(role === "output" ? "--c1" : "--c0");
      if (from < to) pen.fillRect(left + from * (width - 2), 6, Math.max(2, (to - from) * (width - 2)), 16);
    }
    const labels = [`${buffer.name} ${sizeText(buffer.size)}`, buffer.name];
    pen.fillStyle = colour("--faint");
    pen.fillText(width < 8 ? "" : labels.find((label) => pen.measureText(label).width < width - 3) ?? "", left, 33);
  }

  const canvas = makeCanvas(44, (pen, width, colour) => {
    const live = liveBuffers(chosen?.job);
    const weight = (buffer) => Math.sqrt(Math.max(buffer.size, 1));
    const scale = (width - 20) / live.reduce((sum, buffer) => sum + weight(buffer), 0);
    let right = 10;
    boxes = live.map((buffer) => {
      const box = { buffer, left: right, width: weight(buffer) * scale };
      right += box.width;
      return box;
    });
    boxes.forEach((box) => paintBuffer(pen, colour, box));
  });
  canvas.addEventListener("mousemove", ({ offsetX }) => {
    const box = boxes.findLast(({ left }) => left <= offsetX);
    if (box) hint.textContent = describe(box.buffer);
  });
  const bar = make("div.bar", make("h2", "Memory"), hint, legendKey("the task reads", "--c0"), legendKey("writes", "--c1"));
  return { canvas, panel: withProperties(make("div.panel.flat", bar, canvas), { hidden: !buffers.length }) };
}

function splitWord(number) {
  const text = words[number];
  return { text, target: text.slice(0, 4), value: parseInt(text.slice(4, 12), 16), offset: parseInt(text.slice(12), 16) };
}

function fieldText(field, value, place) {
  const bits = bitsOf(value, field.low, field.width);
  return field.kind === "address" ? place(bits * field.scale) : field.values[bits] ?? spellField(field, value);
}

function controlWordText({ text, target, value }) {
  if (Number("0x" + text) === 0) return "nothing";
  return { "0041": "marker", "0081": "start " + hex(value) }[target];
}

// What the core's registers held before the task, for those in `wanted`. A delta task writes few.
function valuesBefore(task, wanted) {
  const MOST_STEPS = 500;
  const values = new Map();
  for (let other = task.before, steps = 0; other && steps < MOST_STEPS && values.size < wanted.size; other = other.before, steps++) {
    for (const word of Array.from(other.words, splitWord).reverse()) {
      if (wanted.has(word.offset) && !values.has(word.offset) && !controlWordText(word)) values.set(word.offset, word.value);
    }
  }
  return values;
}

function settingOf(register, field, word, old, context) {
  const name = `${register.name}.${field.name}`;
  const bits = bitsOf(word.value, field.low, field.width);
  const changed = old !== undefined && bits !== bitsOf(old, field.low, field.width);
  const marks = { changed, flagged: context.flagged.has(name) && !word.overwriter, linked: name === linkedField && !word.overwriter };
  const classes = Object.keys(marks).filter((mark) => marks[mark]);
  if (!bits && !classes.length && !withZeros.checked && ["flag", "bits", "count", "signed"].includes(field.kind)) return null;
  const text = fieldText(field, word.value, word.offset < 0x1000 ? context.link : context.operand);
  const setting = make(["span.setting", ...classes].join("."), make("span.faint", field.name + "="), text);
  setting.dataset.field = name;
  return withProperties(setting, { title: field.meaning, onclick: () => visitTask(chosen, name) });
}

function wordRemarks(word, register) {
  const stray = register?.fields.length ? unknownBits(register, word.value) : 0;
  const target = word.offset < 0x1000 ? 0x101 : (0x100 << (word.offset >> 12)) + 1;
  return [
    !register && "unknown register",
    stray && "unknown bits " + hex(stray),
    register && !word.inherited && parseInt(word.target, 16) !== target && `target 0x${word.target} is not this block's`,
    word.overwriter && "overwritten by word " + word.overwriter,
    word.overwrites && !word.overwriter && "in effect",
    word.inherited,
  ].filter(Boolean);
}

// Null for a word that the options leave out.
function wordRow(word, context) {
  const control = controlWordText(word);
  const register = control ? null : registers.get(word.offset);
  const old = control || word.overwriter ? undefined : context.before.get(word.offset);
  const isChange = !control && !word.overwriter && old !== word.value;
  const remarks = control ? [] : wordRemarks(word, register);
  const matters = word.value !== 0 || control || remarks.length || register.fields.some((f) => ["address", "minus-one"].includes(f.kind));
  const wanted = onlyChanged.checked ? isChange : matters || withZeros.checked || (isChange && old !== undefined);
  if (!wanted && !context.marked.has(register)) return null;
  const settings = (register?.fields ?? []).map((field) => settingOf(register, field, word, old, context));
  const name = register ? referenceLink(register.name) : control ?? hex(word.offset, 4);
  return make(word.overwriter ? "tr.overwritten" : "tr",
    make("td", name),
    word.inherited ? make("td.faint", hex(word.value, 8).slice(2)) : withProperties(make("td.faint", word.text.slice(4, 12)), { title: word.text }),
    make("td", ...settings, ...remarks.map((remark) => make("span.setting.remark.warn", remark))));
}

// Every write counts for the PC, a port, and the register that sets a port up.
function markOverwritten(list) {
  const last = new Map();
  for (let i = list.length - 1; i >= 0; i--) {
    const { offset } = list[i];
    if (offset < 0x1000 || registers.get(offset)?.port || registers.get(offset + 4)?.port) continue;
    if (!last.has(offset)) last.set(offset, i);
    else [list[i].overwriter, list[last.get(offset)].overwrites] = [last.get(offset), true];
  }
}

function wordRows(task, live) {
  const MOST = 3000;
  const list = Array.from(task.words, splitWord);
  const flagged = new Set(task.findings.map((finding) => finding.field));
  const marked = new Set([...flagged, linkedField].map((name) => lookUp(name).register).filter(Boolean));
  const written = new Set(list.filter((word) => !controlWordText(word)).map((word) => word.offset));
  const before = valuesBefore(task, new Set([...written, ...[...marked].map((register) => register.offset)]));
  const context = { before, flagged, marked, link: (at) => placeText(live, at), operand: (at) => placeText(live, at + Number(task.job.base)) };
  markOverwritten(list);
  // A field that lint or a link names is shown even if the task does not write it.
  for (const { offset } of marked) {
    const inherited = before.has(offset) ? "from an earlier task" : "never written";
    if (!written.has(offset)) list.push({ text: "1", offset, value: before.get(offset) ?? 0, inherited });
  }
  const rows = [];
  for (let i = 0, run; i < list.length && rows.length < MOST; i += run) {
    const register = registers.get(list[i].offset);
    for (run = 1; register?.port && list[i + run]?.offset === list[i].offset; ) run++;
    const row = run > 1 ? make("tr", make("td", referenceLink(register.name)), make("td"), make("td.faint", `${run} entries`)) : wordRow(list[i], context);
    if (row) rows.push(row);
  }
  if (rows.length === MOST) rows.push(make("tr", make("td.warn", "The rest is left out.")));
  return rows;
}

const findingTone = ({ severity }) => (severity === "error" ? "bad" : "warn");

function findingNote(finding) {
  const field = finding.field ? make("span", referenceLink(finding.field), ": ") : null;
  const rule = withProperties(make("a." + findingTone(finding), finding.rule), { href: "#hazard-" + finding.rule });
  return make("p.note", make("b." + findingTone(finding), rule), " ", field, finding.message, make("div.faint", finding.fix));
}

function outcomeNote({ done, t }) {
  const took = done?.t > t && t ? timeText(done.t - t) : "";
  if (done?.error) return make("p.note.bad", `The submit failed${took && " after " + took}: ${done.error}. It had finished ${counted(done.task_counter, "task")}.`);
  return took ? make("p.note.faint", `The submit took ${took}.`) : "";
}

function showTask() {
  const layer = chosenLayer ? layerNote(chosenLayer, visitLayer) : "";
  detailTitle.textContent = chosenLayer ? layerTitle(chosenLayer) : "";
  if (!chosen && layer) return detail.replaceChildren(layer);
  if (!chosen) return detail.replaceChildren(make("p.note.faint", "The capture holds no tasks."));
  const live = liveBuffers(chosen.job);
  const extents = chosen.extents.map(([role, address, bytes]) =>
    make("span.chip.mono", `${role} ${placeText(live, address)}`, bytes ? make("span.faint", " " + sizeText(bytes)) : null));
  detailTitle.textContent = `Task ${chosen.task}: ${chosen.summary}`;
  detail.replaceChildren(
    layer,
    chosen.pipeline ? make("p.note.mono.pipeline", chosen.pipeline) : "",
    make("p.note", ...extents),
    outcomeNote(chosen.job),
    ...[...chosen.job.findings, ...chosen.findings].slice(0, 50).map(findingNote),
    make("table.words", ...wordRows(chosen, live)),
  );
}

function choose(layer, task, field = "") {
  [chosenLayer, chosen, linkedField] = [layer, task, field];
  views.Tasks.list.mark(task);
  views.Layers?.list.mark(layer);
  showTask();
  timeline.canvas.redraw();
  memoryMap.canvas.redraw();
  network.redraw();
}

function chooseTask(task, field) {
  if (task) choose(task.layer, task, field);
}

function visitLayer(layer) {
  choose(layer, layer.tasks[0]);
  setPlace({ layer: layer.index });
}

function goToLayer({ layer: wanted }) {
  const layer = layers.find((each) => [String(each.index), each.name, layerName(each)].includes(wanted));
  if (layer) choose(layer, layer.tasks[0]);
  else detail.prepend(make("p.note.warn", "The link names a layer that this capture does not have."));
}

// Chooses it for the reader, whose address then leads back to it.
function visitTask(task, field = "") {
  if (!task) return;
  chooseTask(task, field);
  setPlace({ submit: task.submit, ...(task.core && { core: task.core }), task: task.task, ...(field && { field }) });
}

function goToTask(place) {
  const keys = ["submit", "core", "task"].filter((key) => key in place);
  if (!keys.length && !place.field) return;
  const field = (place.field ?? "").toUpperCase();
  const named = [...registers.values()].flatMap((register) => register.fields.map(({ name }) => `${register.name}.${name}`));
  const task = keys.length ? tasks.find((each) => keys.every((key) => each[key] === Number(place[key]))) : chosen;
  if (!task) return detail.prepend(make("p.note.warn", "The link names a task that this capture does not have."));
  if (!views.Tasks.list.items.includes(task)) showView("Tasks", "");
  chooseTask(task, named.find((name) => name === field || name.endsWith("." + field)));
  detail.querySelector(".linked")?.scrollIntoView({ block: "center" });
}

// Where the first job that failed stopped.
function stalledTask() {
  const job = submits.find(({ done }) => done?.error);
  const lane = job?.lanes.find(Boolean);
  return lane?.[Math.min(job.done.task_counter, lane.length - 1)];
}

function longestTasks() {
  const bySummary = new Map(tasks.map((task) => [task.summary, task]));
  return [...bySummary.values()].sort((a, b) => b.summary.length - a.summary.length).slice(0, 20);
}

function chooseBuffer(buffer) {
  showView("Tasks", buffer.name + "+");
}

const views = {
  Tasks: {
    items: tasks,
    text: (t) => `submit:${t.submit} core:${t.core} task:${t.task} ${t.summary} ${t.input} ${t.weights} ${t.output} ${layerText(t.layer)}`,
    arrange: groupByLayer,
    list: new LongList([
      ["Submit", "52px", (t) => t.submit],
      ["Core", "32px", (t) => t.core],
      ["Task", "44px", (t) => (t.findings.length ? make("b." + findingTone(t.findings[0]), t.task) : t.task)],
      ["What it does", "5fr", (t) => t.summary],
      ["Output", "124px", (t) => t.output],
    ], (item) => (item.heading ? visitLayer(item.layer) : visitTask(item)), longestTasks()),
  },
  ...(layers.length ? { Layers: makeLayersView(visitLayer) } : {}),
  Buffers: {
    items: buffers,
    text: (b) => `${b.name} ${b.address}`,
    list: new LongList([
      ["Id", "52px", (b) => b.buffer],
      ["Name", "1fr", (b) => b.name],
      ["Domain", "60px", (b) => b.domain],
      ["Address", "1fr", (b) => b.address],
      ["Size", "1fr", (b) => sizeText(b.size)],
    ], chooseBuffer),
  },
  Findings: {
    items: findings,
    text: (f) => `${f.severity} ${f.rule} ${f.field} ${f.message}`,
    list: new LongList([
      ["Submit", "52px", (f) => f.submit],
      ["Task", "44px", (f) => (f.task < 0 ? "" : f.task)],
      ["Rule", "1fr", (f) => make("span." + findingTone(f), f.rule)],
      ["Message", "2fr", (f) => f.message],
    ], (finding) => visitTask(finding.subject), findings.slice(0, 20)),
  },
};

let currentView;
function showView(name, query) {
  currentView = name;
  if (query !== filterBox.value) filterBox.value = query;
  for (const [other, { list, button }] of Object.entries(views)) {
    list.element.hidden = other !== name;
    button.setAttribute("aria-pressed", other === name);
  }
  const shown = matching(views[name].items, query, views[name].text);
  shownCount.textContent = counted(shown.length, "row");
  views[name].list.show(views[name].arrange?.(shown) ?? shown);
}

function openView(name) {
  showView(name, "");
  views[name].list.mark(views[name].list.chosen);
}

for (const [name, view] of Object.entries(views)) {
  view.button = withProperties(make("button", name), { onclick: () => openView(name) });
}
const filterBox = searchBox("Filter, as in: fp16 core:1", () => showView(currentView, filterBox.value));
const shownCount = withProperties(make("span.key.faint"), { id: "shown" });
const [withZeros, onlyChanged] = [0, 1].map(() => withProperties(make("input"), { type: "checkbox", onchange: showTask }));
const detailTitle = make("h2.whole");
const detail = withProperties(make("div.scroll"), { id: "detail" });
const timeline = makeTimeline();
const memoryMap = makeMemoryMap();
const mainKind = (layer) => (layer.tasks.findLast(({ kind }) => KINDS[kind] !== "LUT load" && KINDS[kind] !== "pooling") ?? layer.tasks.at(-1)).kind;
const network = makeNetwork((layer) => kindColour(mainKind(layer)), () => chosenLayer, visitLayer);

setHeader(baseName(capture.name), captureFacts(capture));
main.append(
  make("div.totals",
    ...(layers.length ? [total(layers.length, "layer")] : []),
    total(submits.length, "submit"), total(tasks.length, "task"), total(buffers.length, "buffer"),
    total(submits.filter((job) => job.done?.error).length, "failed submit", "bad"),
    total(end.errors, "lint error", "bad"), total(end.warnings, "warning", "warn"), make("span.warn", end.cut)),
  ...remarks(),
  network.panel,
  timeline.panel,
  memoryMap.panel,
  make("div.split",
    make("div.panel",
      make("div.bar", ...Object.values(views).map((view) => view.button), filterBox, shownCount),
      ...Object.values(views).map((view) => view.list.element)),
    make("div.panel",
      make("div.bar", detailTitle, make("span.fill"), make("label", withZeros, "zeros"),
        withProperties(make("label", onlyChanged, "changes"), { title: "Only what differs from the core's task before" })),
      detail)),
);
showView("Tasks", "");
showTask();
chooseTask(findings.find((finding) => finding.subject && finding.severity === "error")?.subject ?? stalledTask() ?? tasks[0]);
followPlaces((place) => ("layer" in place ? goToLayer : goToTask)(place));
