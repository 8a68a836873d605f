"use strict";
// The page of a diff: differences grouped by what differs or by where, and one group's members.

const captures = rowsOf("capture");
const [end] = rowsOf("end");
const differences = rowsOf("difference");
const counts = new Map(rowsOf("count").map(({ name, count }) => [name, count]));

function sidePlace(difference, side) {
  const [submit, core, task] = ["_submit", "_core", "_task"].map((key) => difference[side + key]);
  return [submit >= 0 && `submit ${submit}`, core > 0 && `core ${core}`, task >= 0 && `task ${task}`].filter(Boolean).join(" ");
}

function placeOf(difference) {
  const [a, b] = ["a", "b"].map((side) => sidePlace(difference, side));
  const layer = difference.layer ? `, layer ${difference.layer.index} ${difference.layer.op}` : "";
  return (a && b && a !== b ? `${a} → ${b}` : a || b || "whole capture") + layer;
}

function searchText(difference) {
  const { layer } = difference;
  const keys = ["submit", "core", "task"].flatMap((key) => ["a_", "b_"].map((side) => `${key}:${difference[side + key]}`));
  return [difference.name, difference.part, placeOf(difference), ...keys, layer && `layer:${layer.index} ${layer.name}`].join(" ");
}

function groupBy(members, keyOf) {
  const groups = new Map();
  for (const difference of members) {
    const key = keyOf(difference);
    if (!groups.has(key)) groups.set(key, { key, first: difference, members: [] });
    groups.get(key).members.push(difference);
  }
  return groups;
}

// The page lists only the first differences of a name. A group that has all of those counts the rest.
const byName = groupBy(differences, (difference) => difference.name);
function countOf({ key, members }) {
  return members.length === byName.get(key)?.members.length ? counts.get(key) : members.length;
}

const value = (tag, text) => (text === "" ? "" : withProperties(make(tag, text), { title: text }));
const withTitle = (text) => withProperties(make("span", text), { title: text });

function nameCell(name) {
  const { register, field } = lookUp(name);
  return field ? make("span", make("span.faint", register.name + "."), field.name) : withTitle(name);
}

function valuesCell(tag, texts) {
  const distinct = [...new Set(texts)];
  if (distinct.length === 1) return value(tag, distinct[0]);
  return withProperties(make(tag, `${distinct.length} values`), { title: distinct.slice(0, 40).join(", ") });
}

const valueColumns = (membersOf) => [
  ["A", "minmax(0, 1fr)", (item) => valuesCell("del", membersOf(item).map(({ a }) => a))],
  ["B", "minmax(0, 1fr)", (item) => valuesCell("ins", membersOf(item).map(({ b }) => b))],
];

function showMember({ a, b, detail, name }) {
  memberNote.replaceChildren(meaningNote(name), make("p.note.mono", value("del", a), " → ", value("ins", b), " " + detail));
}

function showGroup(view, group) {
  const left = countOf(group) - group.members.length;
  groupTitle.textContent = group.key;
  groupCount.textContent = counted(countOf(group), "difference") + (left ? `; the first ${group.members.length} listed` : "");
  view.members.show(group.members);
  view.members.choose(group.first);
}

function makeView(name, keyOf, groupColumns, memberColumn) {
  const view = { keyOf, button: make("button", name) };
  view.list = new LongList(groupColumns, (group) => {
    showGroup(view, group);
    if (byName.has(group.key)) setPlace({ field: group.key });
  });
  view.members = new LongList([memberColumn, ...valueColumns((difference) => [difference])], showMember);
  view.button.addEventListener("click", () => showView(view));
  return view;
}

const timesColumn = ["Times", "44px", countOf];
const views = [
  makeView("By field", (difference) => difference.name,
    [["What differs", "3fr", (group) => nameCell(group.key)], timesColumn, ...valueColumns((group) => group.members)],
    ["Where", "2fr", (difference) => withTitle(placeOf(difference))]),
  makeView("By place", placeOf,
    [["Where", "1fr", (group) => withTitle(group.key)], timesColumn,
      ["What differs", "1fr", (group) => group.members.slice(0, 8).map((d) => d.name.split(".").pop()).join(" ")]],
    ["What differs", "3fr", (difference) => nameCell(difference.name)]),
];

let currentView;
function showView(view, key) {
  currentView = view;
  for (const other of views) {
    other.list.element.hidden = other.members.element.hidden = other !== view;
    other.button.setAttribute("aria-pressed", other === view);
  }
  const groups = groupBy(matching(differences, filterBox.value, searchText), view.keyOf);
  const group = groups.get(key) ?? groups.values().next().value;
  view.list.show([...groups.values()]);
  view.list.mark(group);
  if (group) return showGroup(view, group);
  view.members.show([]);
  for (const part of [groupTitle, groupCount, memberNote]) part.replaceChildren();
}

function sideLine(capture, side) {
  const facts = [counted(side ? end.b_tasks : end.a_tasks, "task"), ...captureFacts(capture), rowsOf("traffic")[side].text];
  return [value(side ? "ins" : "del", "AB"[side]), make("b", baseName(capture.name)), make("span", ...chips(facts))];
}

const filterBox = searchBox("Filter, as in: CBUF task:5", () => showView(currentView));
const groupTitle = make("h2");
const groupCount = make("span.fill");
const memberNote = withProperties(make("div"), { id: "detail" });
const skipped = rowsOf("skipped").map(({ part, why }) => make("div.key.warn", `Not compared in full: ${part}, as ${why}.`));

setHeader(captures.map((capture) => baseName(capture.name)).join(" → "), []);
main.append(
  make("div.totals",
    end.differences ? total(end.differences, "difference", "bad") : make("span.good", make("b", "No differences")),
    total(end.pairs, "paired task"), total(end.differing_pairs, "changed task", "bad"),
    total(end.a_tasks + end.b_tasks - 2 * end.pairs, "unpaired task", "warn")),
  make("div.panel.flat", make("div.sides", ...captures.flatMap(sideLine))),
  ...skipped,
  ...remarks(),
  make("div.split.diff",
    make("div.panel", make("div.bar", ...views.map((view) => view.button), filterBox), ...views.map((view) => view.list.element)),
    make("div.panel", make("div.bar", groupTitle, groupCount), memberNote, ...views.map((view) => view.members.element))),
);
showView(views[0]);
followPlaces(({ field }) => {
  if (currentView.list.chosen?.key === field) return;
  filterBox.value = "";
  showView(views[0], field);
});
