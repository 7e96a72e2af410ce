// A card for each shape, with what has to be typed. Cards are kept and brought up to date, so that typing is never cut off.
const cards = new WeakMap();
let units = [];
let remarks = new Map();  // for each shape, what the trial found or what is wrong with it

const sentence = words => words && `${words[0].toUpperCase()}${words.slice(1)}${/[.?]$/.test(words) ? "" : "."}`;

// An input that shows `read()`, and hands what is typed to `write`.
function field(attributes, read, write) {
  const input = make("input", { ...attributes, oninput() { write(input); changed(input); }, onblur: () => input.refresh() });
  input.refresh = () => { if (document.activeElement !== input) input.value = read() ?? ""; };
  return input;
}

function numberField(label, read, write) {
  return field({ type: "number", step: "any", "aria-label": label, placeholder: label.at(0) }, read, input => write(input.value === "" ? null : +input.value));
}

function typePoints(shape, input) {
  const points = input.value.trim().replace(/\s*,\s*/g, ",").split(/\s+/).map(pair => pair.split(",").map(number => number ? +number : NaN));
  const { least, most = Infinity } = KINDS[shape.kind];
  if (points.length < least || points.length > most || !points.every(point => point.length === 2 && point.every(Number.isFinite))) return;
  shape.points = points;
  if (shape.kind === "ground") shape.places = points.map((_, at) => shape.places[at] ?? [null, null]);
}

function realFields(shape) {
  const unit = make("select", { "aria-label": "Unit", onchange() { shape.unit = unit.value; changed(); } }, units.map(name => make("option", {}, name)));
  const real = (label, at, axis) => numberField(label, () => shape.places[at]?.[axis], value => shape.places[at][axis] = value);
  unit.value = shape.unit;
  if (shape.kind === "scale") return [make("div", { class: "bar" }, make("span", {}, "Length"), filled(real("Length", 1, 0), { placeholder: "" }, []), unit)];
  return [
    ...shape.points.map((_, at) => make("div", { class: "bar" }, make("span", {}, `Point ${at + 1} is at`),
      real(`X of point ${at + 1}`, at, 0), real(`Y of point ${at + 1}`, at, 1))),
    make("div", { class: "bar" }, make("span", { class: "wide" }, "Unit"), unit),
  ];
}

function newCard(shape) {
  const { title, colour, named } = KINDS[shape.kind];
  // Not on a press, since cards then change their heights under the pointer.
  const pick = event => event.key !== "Escape" && shapes.includes(shape) && choose(shape);
  return make("div", { class: "shape", role: "group", "aria-label": title, onclick: pick, onkeyup: pick },
    make("div", { class: "bar" }, swatch(colour), make("span", { class: named ? "" : "wide" }, title),
      named && field({ class: "name", "aria-label": "Name", maxlength: 200 }, () => shape.name, input => shape.name = input.value),
      make("button", { onclick: () => remove(shape) }, "Delete")),
    make("div", { class: "real" }),
    make("p", { class: "remark" }),
    make("div", { class: "bar points" }, make("span", {}, "Pixels"),
      field({ "aria-label": "Points" }, () => shape.points.join(" "), input => typePoints(shape, input))));
}

function showCards() {
  const wanted = shapes.map(shape => {
    if (!cards.has(shape)) cards.set(shape, newCard(shape));
    const card = cards.get(shape), real = card.querySelector(".real"), { problem, finding } = remarks.get(shape) ?? {};
    if (KINDS[shape.kind].real && real.count !== shape.points.length) Object.assign(real, { count: shape.points.length }).replaceChildren(...realFields(shape));
    for (const input of card.querySelectorAll("input")) input.refresh();
    card.classList.toggle("chosen", shape === chosen);
    Object.assign(card.querySelector(".remark"), { textContent: sentence(problem) || finding || "" }).classList.toggle("bad", !!problem);
    return card;
  });
  for (const card of [...$("shapes").children]) if (!wanted.includes(card)) card.remove();
  $("shapes").append(...wanted.filter(card => !card.isConnected));
  $("none").hidden = shapes.length > 0;
}

// Puts the caret where a new shape's name or length goes, if it has one.
function askFor(shape) {
  const input = cards.get(shape).querySelector(".name, .real input");
  input?.focus({ preventScroll: true });
  input?.select();
  return input;
}
