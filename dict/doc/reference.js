"use strict";
// Adds an index, search, drawn bit diagrams and a decoder to the reference, which reads without them.
(() => {
  const search = document.getElementById("search");
  const found = document.getElementById("found");

  const dictionary = new Map(embedded("registers").map((register) => [register.name, register]));
  // What else may follow "#": an offset, or a field's name alone.
  const anchors = new Map();

  function fieldsOf(section, register) {
    const rows = [...section.querySelectorAll("tr")].slice(1);
    return register.fields.map((field, i) => {
      const row = withProperties(rows[i], { id: `${section.id}.${field.name.toLowerCase()}` });
      const name = row.cells[2].firstElementChild;
      row.cells[2].prepend(withProperties(make("a", name), { href: "#" + row.id }));
      if (!anchors.has(field.name.toLowerCase())) anchors.set(field.name.toLowerCase(), row);
      return { ...field, high: field.low + field.width - 1, row };
    });
  }

  function drawDiagram(fields) {
    const diagram = make("div.diagram");
    const addPart = (part, width) => {
      part.style.gridColumn = `span ${width}`;
      if (width > 0) diagram.append(part);
    };
    for (let bit = 31; bit >= 0; bit--) diagram.append(make("span.bit", bit));
    let end = 32;
    for (const { name, high, low, width } of fields) {
      addPart(make("span.part"), end - high - 1);
      const shape = name.length > 4 * width ? "span.part.field.narrow" : "span.part.field";
      addPart(withProperties(make(shape, name), { title: name }), width);
      end = low;
    }
    addPart(make("span.part"), end);
    return diagram;
  }

  // As `rkre reg` reads a value: dumps print hex with no prefix, which shows in a letter or a leading
  // zero, and the rest is decimal. A whole word of this register counts too. NaN for anything else.
  function parseValue(text, register) {
    const word = /^(?:0x)?([0-9a-f]{11,12})([0-9a-f]{4})$/i.exec(text);
    if (word) return parseInt(word[2], 16) === register.offset ? parseInt(word[1].slice(-8), 16) : NaN;
    const isBareHex = /^[0-9a-f]+$/i.test(text) && /^0|[a-f]/i.test(text);
    const [, sign, digits] = /^([-+]?)(0x[0-9a-f]+|[0-9]+)$/i.exec(isBareHex ? "0x" + text : text) ?? [];
    const value = Number(digits) * (sign === "-" ? -1 : 1);
    return value >= -(2 ** 31) && value < 2 ** 32 ? value >>> 0 : NaN;
  }

  function addDecoder(heading, diagram, register, fields) {
    const input = withProperties(make("input"), { placeholder: "decode a value" });
    input.setAttribute("aria-label", "Decode a value");
    const outputs = fields.map(({ row }) => row.cells[2].appendChild(make("code.decoded")));
    const [read, stray] = [make("code.read"), make("p.stray.warn")];
    heading.append(read, input);
    diagram.after(withProperties(stray, { hidden: true }));
    input.addEventListener("input", () => {
      const text = input.value.trim();
      const value = parseValue(text, register);
      const valid = !Number.isNaN(value);
      input.classList.toggle("bad", text !== "" && !valid);
      read.textContent = valid ? hex(value, 8) : "";
      fields.forEach((field, i) => (outputs[i].textContent = valid ? `= ${spellField(field, value)}` : ""));
      stray.hidden = !valid || !unknownBits(register, value);
      stray.textContent = `Bits ${hex(unknownBits(register, value), 8)} are set, and belong to no known field.`;
    });
  }

  function makeEntry(section) {
    const heading = section.firstElementChild;
    const title = heading.textContent;
    const register = heading.tagName === "H3" ? dictionary.get(title) : undefined;
    const offset = register ? hex(register.offset, 4) : "";
    const link = register ? make("a.register", make("span.faint", offset.slice(2) + " "), title) : make("a.chapter", title);
    link.href = "#" + section.id;
    const text = section.textContent.toLowerCase();
    const plainDiagram = section.querySelector("pre.bits");
    if (plainDiagram && register) {
      const fields = fieldsOf(section, register);
      const diagram = drawDiagram(fields);
      plainDiagram.replaceWith(diagram);
      addDecoder(heading, diagram, register, fields);
    }
    if (register) for (const name of [offset, offset.slice(2), hex(register.offset)]) anchors.set(name, section);
    section.classList.toggle("register", Boolean(register));
    const parts = [register, ...(register?.fields ?? [])].filter(Boolean);
    // Lists of links would match nearly every name, and only repeat the index.
    const isList = /-registers$/.test(section.id) || heading.tagName === "H1";
    return {
      section,
      link,
      text: isList ? "" : text,
      names: [title, offset, offset.slice(2), ...(register?.fields ?? []).map((field) => field.name)].map((name) => name.toLowerCase()),
      meanings: parts.map((part) => part.meaning).join(" ").toLowerCase(),
    };
  }

  function linkHazards() {
    for (const row of [...document.querySelectorAll("#hazards tr")].slice(1)) row.id = "hazard-" + row.cells[0].textContent.trim();
    for (const link of document.querySelectorAll('section.register a[href="#hazards"]')) link.href = "#hazard-" + link.textContent;
  }

  const entries = [...document.querySelectorAll("#reference section")].map(makeEntry);
  document.getElementById("index").append(...entries.map((entry) => entry.link));
  linkHazards();

  // A whole name counts most, then part of one, then what a register or its fields mean.
  function score({ names, meanings }, word) {
    const stem = word.length > 3 ? word.replace(/s$/, "") : word;
    const named = names.filter((name) => name.includes(stem)).length;
    const mentions = meanings.split(stem).length - 1;
    return (names.includes(word) ? 1000 : 0) + (named ? 100 : 0) + Math.min(named + mentions, 99);
  }

  function filter() {
    const words = search.value.toLowerCase().replace(/\breg_/g, "").split(/[\s.]+/).filter(Boolean);
    let count = 0;
    for (const entry of entries) {
      const { section, link, text } = entry;
      const matches = words.every((word) => text.includes(word));
      section.hidden = link.hidden = !matches;
      section.style.order = link.style.order = -words.reduce((sum, word) => sum + score(entry, word), 0);
      count += matches;
    }
    found.textContent = words.length ? counted(count, "section") : "";
  }

  function target() {
    const name = location.hash.slice(1).toLowerCase().replace(/^reg_/, "");
    const element = document.getElementById(name);
    return element?.closest("#reference section") ? element : anchors.get(name);
  }

  // Each step of the history keeps its search and its place, for Back and Forward.
  function remember() {
    if (search.offsetParent) history.replaceState({ search: search.value, top: scrollY }, "");
  }

  function reveal() {
    const [element, kept] = [target(), history.state];
    document.querySelector("#reference .target")?.classList.remove("target");
    element?.classList.add("target");
    if (kept) search.value = kept.search;
    filter();
    if (kept) return scrollTo(0, kept.top);
    // A link must work even when the search hides its target.
    if (element?.closest("section").hidden) {
      search.value = "";
      filter();
    }
    element?.scrollIntoView();
    if (element) remember();
  }

  search.addEventListener("input", () => {
    filter();
    scrollTo(0, 0);
    remember();
  });
  addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link) return;
    remember();
    // A link to the present address raises no event.
    if (link.hash !== location.hash) return;
    history.replaceState(null, "");
    setTimeout(reveal);
  });
  addEventListener("hashchange", () => setTimeout(reveal));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input") || !search.offsetParent) return;
    event.preventDefault();
    search.select();
  });
  reveal();
})();
