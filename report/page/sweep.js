"use strict";
// The page of a sweep: the fields with their formulas, and one of them plotted against variables.

const [sweep] = rowsOf("sweep");
const fields = rowsOf("field");
const samples = rowsOf("sample");
const columns = sweep.columns.split(",").slice(1);
const namesIn = (text) => text.split(" ").filter(Boolean);
const variables = namesIn(sweep.variables);
const varies = (field) => columns.includes(field.name);

function valuesOf(name) {
  const column = columns.indexOf(name);
  return samples.map((sample) => sample.values[column]);
}

// Variables with few values, such as the type, by which points can be coloured.
const cases = new Map(
  variables
    .map((name) => [name, [...new Set(valuesOf(name))].sort((a, b) => a - b)])
    .filter(([, values]) => values.length <= 7),
);

function shortNumber(value) {
  const step = Math.abs(value) >= 1e6 ? 2 : Math.abs(value) >= 1e4 ? 1 : 0;
  return +(value / 1000 ** step).toPrecision(4) + ["", "k", "M"][step];
}

// Maps values to the pixels from `from` to `to`.
function makeAxis(values, from, to) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const bend = logarithmic.checked ? Math.asinh : (value) => value;
  const share = (value) => (high > low ? (bend(value) - bend(low)) / (bend(high) - bend(low)) : 0.5);
  const powers = Array.from({ length: 19 }, (_, i) => 10 ** i).filter((power) => power >= low && power <= high);
  const marks = logarithmic.checked && powers.length > 1 ? powers : known.length ? ticks(low, high, 5) : [];
  return { marks, pixel: (value) => from + share(value) * (to - from) };
}

function paintGrid(pen, colour, x, y, width, height) {
  pen.textAlign = "right";
  for (const mark of y.marks) {
    pen.fillStyle = colour("--line");
    pen.fillRect(54, Math.round(y.pixel(mark)), width - 62, 1);
    pen.fillStyle = colour("--faint");
    pen.fillText(shortNumber(mark), 50, y.pixel(mark));
  }
  pen.textAlign = "center";
  for (const mark of x.marks) pen.fillText(shortNumber(mark), x.pixel(mark), height - 10);
}

function describeSample(i, field) {
  const names = [...(field.variables ? namesIn(field.variables) : variables), field.name];
  const settings = names.map((name) => `${name.split(".").pop()}=${samples[i].values[columns.indexOf(name)]}`);
  return `${baseName(samples[i].capture)}: ${settings.join(" ")}`;
}

function makePlot(field, variable) {
  const HEIGHT = 210;
  const [xs, ys] = [valuesOf(variable), valuesOf(field.name)];
  const tones = cases.has(colourBy.value) ? valuesOf(colourBy.value).map((value) => cases.get(colourBy.value).indexOf(value)) : [];
  let points = [];
  const canvas = makeCanvas(HEIGHT, (pen, width, colour) => {
    const [x, y] = [makeAxis(xs, 64, width - 22), makeAxis(ys, HEIGHT - 28, 12)];
    paintGrid(pen, colour, x, y, width, HEIGHT);
    points = ys.flatMap((value, i) => (value === null ? [] : [{ i, left: x.pixel(xs[i]), top: y.pixel(value) }]));
    pen.globalAlpha = 0.7;
    for (const { i, left, top } of points) {
      pen.fillStyle = colour("--c" + (tones[i] ?? 0));
      pen.fillRect(left - 2, top - 2, 4, 4);
    }
  });
  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const near = points.find(({ left, top }) => Math.hypot(left - offsetX, top - offsetY) < 5);
    canvas.title = near ? describeSample(near.i, field) : "";
  });
  return make("div.panel", make("div.bar", make("h2", "against " + variable)), canvas);
}

function formulaText({ formula, buffer, trouble }) {
  return formula ? (buffer ? `${buffer} + ${formula}` : formula) : `none: ${trouble}`;
}

function evidenceNotes(field) {
  const notes = [];
  if (field.formula && field.held_back) {
    const score = `${field.held_right} of ${counted(field.held_back, "task")} that the search did not see`;
    const whole = field.held_right === field.held_back;
    notes.push(whole ? make("p.note.faint", `Right on ${score}.`) : make("p.note.warn", `Fitted to every task, after a first formula got ${score}.`));
  }
  if (field.rivals) notes.push(make("p.note.warn", "These fit as well: ", make("code", field.rivals)));
  return notes;
}

function showField() {
  const field = list.chosen;
  const wanted = field.variables && !everyVariable.checked ? namesIn(field.variables) : variables;
  const against = [...wanted].sort((a, b) => cases.has(a) - cases.has(b));
  const keys = (cases.get(colourBy.value) ?? []).map((value, i) => legendKey(`${colourBy.value} = ${value}\u2003`, "--c" + i));
  fieldTitle.textContent = field.name;
  detail.replaceChildren(
    meaningNote(field.name),
    make("pre.formula", formulaText(field)),
    ...evidenceNotes(field),
    ...(varies(field) ? [make("p.note", ...keys), make("div.plots", ...against.map((name) => makePlot(field, name)))] : []),
  );
}

function chooseField(field) {
  list.mark(field);
  const fewest = namesIn(field.variables).filter((name) => cases.has(name));
  colourBy.value = fewest.sort((a, b) => cases.get(a).length - cases.get(b).length)[0] ?? "";
  showField();
}

function showList() {
  const shown = matching(withConstants.checked ? fields : fields.filter(varies), filterBox.value, (f) => `${f.name} ${f.formula}`);
  list.show(shown);
  if (shown.length && !shown.includes(list.chosen)) chooseField(shown[0]);
}

const checkbox = (onchange) => withProperties(make("input"), { type: "checkbox", onchange });
const redraw = () => list.chosen && showField();
const [withConstants, logarithmic, everyVariable] = [showList, redraw, redraw].map(checkbox);
const colourBy = withProperties(make("select", new Option("one colour", ""), ...[...cases.keys()].map((name) => new Option("colour: " + name, name))), { onchange: redraw });
colourBy.setAttribute("aria-label", "Colour by");
const filterBox = searchBox("Filter, as in: STRIDE", showList);
const fieldTitle = make("h2");
const detail = withProperties(make("div.scroll"), { id: "detail" });
const list = new LongList([
  ["Field", "1fr", (field) => withProperties(make("span", field.name.split(".").pop()), { title: field.name })],
  ["Register", "1fr", (field) => make("span.faint", field.name.split(".")[0])],
  ["Formula", "1.3fr", (field) => make(field.formula ? "span" : "span.warn", formulaText(field))],
], (field) => {
  chooseField(field);
  setPlace({ field: field.name });
});

const varying = fields.filter(varies);
setHeader(baseName(sweep.name), [sweep.soc, sweep.source]);
main.append(
  make("div.totals",
    total(sweep.captures, "capture"), total(sweep.tasks, "task"), total(varying.length, "varying field"),
    total(varying.filter((field) => !field.formula).length, "unexplained field", "warn"),
    make("span.warn", samples.length < sweep.tasks ? `The plots show ${counted(samples.length, "task")}.` : "")),
  ...remarks(),
  make("div.split.sweep",
    make("div.panel", make("div.bar", filterBox, make("label", withConstants, "constants")), list.element),
    make("div.panel",
      make("div.bar", fieldTitle, make("span.fill"), make("label", everyVariable, "all variables"), make("label", logarithmic, "log"), colourBy),
      detail)),
);
showList();
followPlaces((place) => {
  const field = fields.find(({ name }) => name === place.field);
  if (!field) return;
  withConstants.checked ||= !varies(field);
  showList();
  chooseField(field);
});
