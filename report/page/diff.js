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
  return a && b && a !== b ? `${a} → ${b}` : a || b || "whole capture";
}

function groupBy(keyOf, countOf) {
  const groups = new Map();
  for (const difference of differences) {
    const key = keyOf(difference);
    if (!groups.has(key)) groups.set(key, { key, first: difference, members: [] });
    groups.get(key).members.push(difference);
  }
  return [...groups.values()].map((group) => Object.assign(group, { count: countOf(group) }));
}

const value = (tag, text) => (text === "" ? "" : withProperties(make(tag, text), { title: text }));
const withTitle = (text) => withProperties(make("span", text), { title: text });

function nameCell(name) {
  const { register, field } = lookUp(name);
  return field ? make("span", make("span.faint", register.name + "."), field.name) : withTitle(name);
}

const valueColumns = (differenceOf) => [
  ["A", "minmax(0, 1fr)", (item) => value("del", differenceOf(item).a)],
  ["B", "minmax(0, 1fr)", (item) => value("ins", differenceOf(item).b)],
];

function showMember({ a, b, detail, name }) {
  memberNote.replaceChildren(meaningNote(name), make("p.note.mono", value("del", a), " → ", value("ins", b), " " + detail));
}

function showGroup(view, group) {
  const left = group.count - group.members.length;
  groupTitle.textContent = group.key;
  groupCount.textContent = counted(group.count, "difference") + (left ? `; the first ${group.members.length} listed` : "");
  view.members.show(group.members);
  view.members.choose(group.first);
}

function makeView(name, groups, groupColumns, memberColumn) {
  const view = { groups, button: make("button", name) };
  view.list = new LongList(groupColumns, (group) => showGroup(view, group));
  view.members = new LongList([memberColumn, ...valueColumns((difference) => difference)], showMember);
  view.button.addEventListener("click", () => showView(view));
  return view;
}

const timesColumn = ["Times", "44px", (group) => group.count];
const views = [
  makeView("By field", groupBy((d) => d.name, (group) => counts.get(group.key) ?? group.members.length),
    [["What differs", "3fr", (group) => nameCell(group.key)], timesColumn, ...valueColumns((group) => group.first)],
    ["Where", "2fr", (difference) => withTitle(placeOf(difference))]),
  makeView("By place", groupBy(placeOf, (group) => group.members.length),
    [["Where", "1fr", (group) => withTitle(group.key)], timesColumn,
      ["What differs", "1fr", (group) => group.members.slice(0, 8).map((d) => d.name.split(".").pop()).join(" ")]],
    ["What differs", "3fr", (difference) => nameCell(difference.name)]),
];

let currentView;
function showView(view) {
  currentView = view;
  for (const other of views) {
    other.list.element.hidden = other.members.element.hidden = other !== view;
    other.button.setAttribute("aria-pressed", other === view);
  }
  const shown = matching(view.groups, filterBox.value, (group) => `${group.key} ${group.first.part}`);
  view.list.show(shown);
  if (shown.length) view.list.choose(shown[0]);
}

function sideLine(capture, side) {
  const facts = [counted(side ? end.b_tasks : end.a_tasks, "task"), ...captureFacts(capture)];
  return [value(side ? "ins" : "del", "AB"[side]), make("b", baseName(capture.name)), make("span", ...chips(facts))];
}

const filterBox = searchBox("Filter, as in: CBUF", () => showView(currentView));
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
  make("div.split.diff",
    make("div.panel", make("div.bar", ...views.map((view) => view.button), filterBox), ...views.map((view) => view.list.element)),
    make("div.panel", make("div.bar", groupTitle, groupCount), memberNote, ...views.map((view) => view.members.element))),
);
showView(views[0]);
