"use strict";
// Adds an index, search, drawn bit diagrams and a decoder to the reference, which reads without them.
(() => {
  const search = document.getElementById("search");
  const found = document.getElementById("found");

  function fieldsOf(section) {
    return [...section.querySelectorAll("tr")].slice(1).map((row) => {
      const [high, low = high] = row.cells[1].textContent.split(":").map(Number);
      const [name, kind] = [2, 3].map((column) => row.cells[column].textContent.trim());
      return { high, low, width: high - low + 1, name, kind, row };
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

  function decode({ low, width, kind }, value) {
    const bits = bitsOf(value, low, width);
    if (kind === "signed") return bits < 2 ** (width - 1) ? bits : bits - 2 ** width;
    if (kind === "minus-one") return `${bits} (${bits + 1})`;
    if (kind.startsWith("address")) return hex(bits * 2 ** low);
    return kind === "bits" && bits > 9 ? hex(bits) : bits;
  }

  function makeDecoder(fields) {
    const input = withProperties(make("input"), { placeholder: "decode a value" });
    input.setAttribute("aria-label", "Decode a value");
    const outputs = fields.map(({ row }) => row.cells[2].appendChild(make("code.decoded")));
    input.addEventListener("input", () => {
      const text = input.value.trim();
      const value = Number(text);
      const valid = text !== "" && Number.isInteger(value) && value >= 0 && value < 2 ** 32;
      input.classList.toggle("bad", text !== "" && !valid);
      fields.forEach((field, i) => (outputs[i].textContent = valid ? `= ${decode(field, value)}` : ""));
    });
    return input;
  }

  function makeEntry(section) {
    const heading = section.firstElementChild;
    const isRegister = heading.tagName === "H3";
    const offset = isRegister ? section.querySelector("code").textContent : "";
    const names = [heading.textContent, offset, offset.slice(2)];
    const link = isRegister
      ? make("a.register", make("span.faint", offset.slice(2) + " "), heading.textContent)
      : make("a.chapter", heading.textContent);
    link.href = "#" + section.id;
    const text = section.textContent.toLowerCase();
    const plainDiagram = section.querySelector("pre.bits");
    if (plainDiagram) {
      const fields = fieldsOf(section);
      names.push(...fields.map((field) => field.name));
      plainDiagram.replaceWith(drawDiagram(fields));
      heading.append(makeDecoder(fields));
    }
    section.classList.toggle("register", isRegister);
    // Lists of links would match nearly every name, and only repeat the index.
    const isList = /-registers$/.test(section.id) || heading.tagName === "H1";
    return { section, link, text: isList ? "" : text, names: names.map((name) => name.toLowerCase()) };
  }

  const entries = [...document.querySelectorAll("#reference section")].map(makeEntry);
  document.getElementById("index").append(...entries.map((entry) => entry.link));

  function filter() {
    const words = search.value.toLowerCase().replace(/\breg_/g, "").split(/[\s.]+/).filter(Boolean);
    let count = 0;
    for (const { section, link, text, names } of entries) {
      const matches = words.every((word) => text.includes(word));
      const named = words.length > 0 && words.every((word) => names.some((name) => name.includes(word)));
      section.hidden = link.hidden = !matches;
      section.classList.toggle("best", named);
      count += matches;
    }
    found.textContent = words.length ? counted(count, "section") : "";
  }

  // A link must work even when the search hides its target.
  function reveal() {
    const entry = entries.find(({ section }) => "#" + section.id === location.hash);
    if (!entry) return;
    if (entry.section.hidden) {
      search.value = "";
      filter();
    }
    entry.section.scrollIntoView();
  }

  search.addEventListener("input", () => {
    filter();
    scrollTo(0, 0);
  });
  addEventListener("hashchange", () => setTimeout(reveal));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input") || !search.offsetParent) return;
    event.preventDefault();
    search.select();
  });
  reveal();
})();
