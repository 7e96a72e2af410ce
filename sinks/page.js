// What every page's script uses. Users' text goes in through `make` or textContent, and so stays text.
"use strict";
const $ = id => document.getElementById(id);
const DATA = JSON.parse($("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(child => child != null && child !== false));
  return node;
}
const make = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const draw = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const swatch = colour => make("i", { class: "swatch", style: `background: ${colour}` });
const sleep = milliseconds => new Promise(wake => setTimeout(wake, milliseconds));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
// A measurement, to three figures or in whole numbers.
const figure = value => value == null ? "" : Math.abs(value) >= 100 ? value.toFixed(0) : `${+value.toPrecision(3)}`;

// Screen readers announce a live region whenever it is written, and a selection in it is lost.
function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// Seconds as m:ss or h:mm:ss, as --start takes them.
function clock(seconds, decimals = 1) {
  const rounded = +seconds.toFixed(decimals), minutes = Math.floor(rounded / 60);
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${`${minutes % 60}`.padStart(2, "0")}:${rest}`;
}

// Asks the page's own server. With a body, it is a POST. A refusal throws, with the server's words.
async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await (await fetch(path, options)).json();
  if (answer.refused) throw Object.assign(new Error(answer.refused), { refused: true });
  return answer;
}
