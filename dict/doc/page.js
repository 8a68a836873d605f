"use strict";
// What the reference and the reports have in common. Pages are built with make() alone, never from
// strings of markup, so text from a file stays text.

// make("td.bad", "text", child, ...): an element with classes and children.
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.filter((child) => child !== null && child !== undefined));
  return element;
}

function withProperties(element, properties) {
  return Object.assign(element, properties);
}

function hex(value, digits = 1) {
  return "0x" + value.toString(16).padStart(digits, "0");
}

// The bits from `low` up, as a number.
function bitsOf(value, low, width) {
  return Math.floor(value / 2 ** low) % 2 ** width;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// The objects in a script element of JSON Lines.
function embedded(id) {
  return document.getElementById(id).textContent.split("\n").filter(Boolean).map((line) => JSON.parse(line));
}

// A field of a register's value, as `rkre reg` spells it.
function spellField(field, value) {
  const bits = bitsOf(value, field.low, field.width);
  const stored = field.kind === "signed" && bits >= 2 ** (field.width - 1) ? bits - 2 ** field.width : bits;
  const quantity = (stored + (field.kind === "minus-one")) * field.scale;
  if (field.kind === "address") return hex(quantity);
  if (bits in field.values) return `${stored} (${field.values[bits]})`;
  if (quantity !== stored) return `${stored} (${quantity})`;
  return field.kind === "bits" && stored > 9 ? hex(stored) : String(stored);
}

function unknownBits(register, value) {
  return (value & ~register.known) >>> 0;
}
