"use strict";
// What the three kinds of report share: their rows, the frame, long lists and canvases.

const main = document.getElementById("report");
const allRows = embedded("rows");
const rowsOf = (kind) => allRows.filter((row) => row.row === kind);
const registers = new Map(embedded("registers").map((register) => [register.offset, register]));
const registersByName = new Map([...registers.values()].map((register) => [register.name, register]));

// An address such as "#submit=0&task=5" is a place in the report; one with no "=" is in the reference.
function route() {
  document.body.classList.toggle("reading", !["", "#report"].includes(location.hash) && !location.hash.includes("="));
}
addEventListener("hashchange", route);
route();

const placeLink = (place) => "#" + new URLSearchParams(place);

// Puts what the reader chose into the address, so that it can be copied.
function setPlace(place) {
  history.replaceState(null, "", placeLink(place));
}

// Calls go(place) for the address that the page was opened with, and for each later one.
function followPlaces(go) {
  const follow = () => location.hash.includes("=") && go(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  addEventListener("hashchange", follow);
  follow();
}

// What the command line would remark.
function remarks() {
  return rowsOf("note").map(({ about, text }) => make("div.remark.key.warn", about ? about + ": " : "", text));
}

function setHeader(title, facts) {
  withProperties(document.getElementById("title"), { textContent: title, title });
  document.getElementById("facts").append(...chips(facts));
}

const baseName = (path) => path.replace(/\/+$/, "").split("/").pop();

function total(count, noun, tone = "") {
  const [number, ...words] = counted(count, noun).split(" ");
  return make(count && tone ? "span." + tone : "span", make("b", number), words.join(" "));
}

function sizeText(bytes) {
  const step = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${+(bytes / 1024 ** step).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][step]}`;
}

// A link from "REGISTER" or "REGISTER.FIELD" to the reference; other names stay text.
function referenceLink(name, text = name) {
  const { register, field } = lookUp(name);
  if (!register) return text;
  return withProperties(make("a", text), { href: "#" + (field ? name : register.name).toLowerCase(), title: (field ?? register).meaning });
}

function legendKey(text, colourName) {
  const swatch = make("i");
  swatch.style.background = `var(${colourName})`;
  return make("span.key", swatch, text);
}

function searchBox(placeholder, onInput) {
  const input = withProperties(make("input"), { type: "search", placeholder, oninput: onInput });
  input.setAttribute("aria-label", placeholder);
  return input;
}

function captureFacts({ soc, driver, device, source, runtime, labels }) {
  return [soc, driver, device, source, runtime && "runtime " + runtime, labels];
}

function chips(facts) {
  return facts.filter(Boolean).map((fact) => withProperties(make("span.chip", fact), { title: fact }));
}

// The field and register of "REGISTER.FIELD"; either may be undefined.
function lookUp(name) {
  const [registerName, fieldName] = name.split(".");
  const register = registersByName.get(registerName);
  return { register, field: register?.fields.find((field) => field.name === fieldName) };
}

// What the dictionary says of a name, for the top of a panel.
function meaningNote(name) {
  const { register, field } = lookUp(name);
  if (!register) return "";
  return make("p.note", field ? field.meaning + " " : "", make("span.faint", referenceLink(register.name), `: ${register.meaning}`));
}

// The items whose text has every word of the query. A word such as "task:5" must stand whole.
function matching(items, query, textOf) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => (/^\w+:\d+$/.test(word) ? ` ${word} ` : word));
  if (!words.length) return items;
  return items.filter((item) => {
    item.searchText ??= ` ${textOf(item).toLowerCase()} `;
    return words.every((word) => item.searchText.includes(word));
  });
}

// A table that holds only the lines in view, so that its length costs nothing.
// A column is [heading, CSS width, function from item to content]. Given the items that are `longest`,
// cells wrap, and every line is as high as those need. An item with a `heading` starts a group.
class LongList {
  constructor(columns, onChoose, longest = []) {
    Object.assign(this, { columns, onChoose, longest, items: [], chosen: null, pitch: 24 });
    this.lines = make("div");
    this.space = make("div", this.lines);
    this.scroller = withProperties(make("div.scroll", this.space), { tabIndex: 0 });
    this.element = make("div.list", make("div.heading", this.line(columns.map(([name]) => name))), this.scroller);
    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("keydown", (event) => this.step(event));
    this.element.classList.toggle("wrapping", longest.length > 0);
    new ResizeObserver(() => this.fit()).observe(this.scroller);
  }

  lineOf(item) {
    if (item.heading) return make("div.line.group", ...item.heading());
    return this.line(this.columns.map(([, , content]) => content(item)));
  }

  fit() {
    const before = this.pitch;
    if (this.scroller.clientWidth) {
      this.lines.replaceChildren(...this.longest.map((item) => withProperties(this.lineOf(item), { className: "line free" })));
      this.pitch = Math.max(24, ...[...this.lines.children].map((line) => line.offsetHeight));
    }
    const top = (this.scroller.scrollTop * this.pitch) / before;
    this.scroller.style.setProperty("--pitch", this.pitch + "px");
    this.space.style.height = this.items.length * this.pitch + "px";
    this.draw();
    if (this.pitch === before) return;
    this.scroller.scrollTop = top;
    this.mark(this.chosen);
  }

  line(cells) {
    const line = make("div.line", ...cells.map((cell) => make("span", cell)));
    line.style.gridTemplateColumns = this.columns.map(([, width]) => width).join(" ");
    return line;
  }

  show(items) {
    this.items = items;
    this.space.style.height = items.length * this.pitch + "px";
    this.scroller.scrollTop = 0;
    this.draw();
  }

  draw() {
    const first = Math.floor(this.scroller.scrollTop / this.pitch);
    const count = Math.ceil(this.scroller.clientHeight / this.pitch) + 1;
    const lines = this.items.slice(first, first + count).map((item) => {
      const line = this.lineOf(item);
      line.classList.toggle("chosen", item === this.chosen);
      line.addEventListener("click", () => this.choose(item));
      return line;
    });
    this.lines.style.transform = `translateY(${first * this.pitch}px)`;
    this.lines.replaceChildren(...(this.items.length ? lines : [make("p.note.faint", "Nothing to list.")]));
  }

  // Highlights the item and brings it into view.
  mark(item) {
    this.chosen = item;
    const top = this.items.indexOf(item) * this.pitch;
    const lowest = top + this.pitch - Math.max(this.scroller.clientHeight, this.pitch);
    const heading = this.items[this.items.indexOf(item) - 1]?.heading ? this.pitch : 0;
    if (top >= 0) this.scroller.scrollTop = Math.min(top - heading, Math.max(lowest, this.scroller.scrollTop));
    this.draw();
  }

  choose(item) {
    this.mark(item);
    this.onChoose(item);
  }

  step(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const at = this.items.indexOf(this.chosen) + by;
    const next = this.items[this.items[at]?.heading ? at + by : at];
    if (next) this.choose(next);
  }
}

// A canvas that is sharp on any screen. paint(pen, width, colour) runs whenever it must be redrawn.
function makeCanvas(height, paint) {
  const canvas = make("canvas");
  canvas.style.height = height + "px";
  canvas.redraw = () => {
    const width = canvas.clientWidth;
    if (!width) return;
    withProperties(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const known = {};
    pen.scale(devicePixelRatio, devicePixelRatio);
    withProperties(pen, { font: "11px " + style.getPropertyValue("--mono"), textBaseline: "middle" });
    paint(pen, width, (name) => (known[name] ??= style.getPropertyValue(name)));
  };
  new ResizeObserver(canvas.redraw).observe(canvas);
  return canvas;
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const canvas of document.querySelectorAll("canvas")) canvas.redraw?.();
});

// About `count` round whole numbers from low to high.
function ticks(low, high, count) {
  const rough = Math.max(1, (high - low) / count);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
