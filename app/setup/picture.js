// The shapes on the picture: drawing, dragging and nudging them. The canvas's own coordinates are source pixels.
const KINDS = {
  line: { title: "Line", colour: "#ffd60a", least: 2, most: 2, named: true, use: "counts what crosses it" },
  zone: { title: "Zone", colour: "#4cc9f0", least: 3, named: true, use: "counts entries, exits and time inside" },
  watch: { title: "Watch", colour: "#6ee77a", least: 3, use: "limits tracking to a region" },
  ignore: { title: "Ignore", colour: "#ff7b72", least: 3, use: "keeps tracking out of a region" },
  scale: { title: "Scale", colour: "#f5a3ff", least: 2, most: 2, real: true, use: "marks a known length, in a view from above" },
  ground: { title: "Ground", colour: "#ffb066", least: 4, real: true, use: "marks four or more known points of a road or floor" },
};
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NEAR = 8, REACH = matchMedia("(pointer: coarse)").matches ? 20 : 11;  // pixels of the screen

const canvas = $("canvas");
let size = [1, 1], shapes = [], chosen = null;
let tool = null, pending = [], cursor = null;  // while drawing: the kind, its points so far, and the next one
let press = null;  // while a pointer is down

const pixel = () => size[0] / canvas.getBoundingClientRect().width;  // one of the screen's, in the source's
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const between = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const snapped = point => point.map((value, axis) => clamp(Math.round(value), 0, size[axis]));
const span = (points, axis) => [Math.min, Math.max].map(pick => pick(...points.map(point => point[axis])));
const breadth = ({ points }) => apart(...[0, 1].map(end => [span(points, 0)[end], span(points, 1)[end]]));
const title = shape => shape.name || KINDS[shape.kind].title;

function pointed(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
  return [x, y];
}

// Text that stays within the picture.
function lettered(words, [x, y], unit) {
  const shown = words.length > 24 ? `${words.slice(0, 23)}…` : words, half = 4.2 * unit * shown.length;
  return draw("text", { x: clamp(x, half, size[0] - half), y: clamp(y, 8 * unit, size[1] - 8 * unit), "font-size": 13 * unit }, shown);
}

function outline(points, closed) {
  return ["grip", "shade", "edge"].map(layer => draw(closed ? "polygon" : "polyline", { class: layer, points: points.join(" ") }));
}

// An arrow to each side of a line, with the name under which those crossings are counted.
function directions([start, end], unit) {
  const length = apart(start, end) || 1, [x, y] = between(start, end);
  const [alongX, alongY] = [0, 1].map(axis => (end[axis] - start[axis]) / length * unit);
  return [1, -1].flatMap(way => {
    const [outX, outY] = [way * alongY, -way * alongX], at = (out, along) => [x + out * outX + along * alongX, y + out * outY + along * alongY];
    const steep = Math.abs(alongY) >= Math.abs(alongX), word = steep ? (outX > 0 ? "right" : "left") : outY > 0 ? "down" : "up";
    const label = lettered(word, at(steep ? 52 : 42, 0), unit);
    label.classList.add("direction");
    return [...outline([at(0, 0), at(28, 0), at(20, 6), at(28, 0), at(20, -6)]).slice(1), label];
  });
}

function handle(kind, point, unit, attributes) {
  const [cx, cy] = point, radius = kind === "corner" ? 5 : 3.5;
  return draw("g", { class: kind, ...attributes },
    draw("circle", { cx, cy, r: REACH * unit }), draw("circle", { class: "dot", cx, cy, r: radius * unit }));
}

function body(shape, unit) {
  const { kind, points } = shape, top = points.reduce((a, b) => b[1] < a[1] ? b : a);
  const middle = [0, 1].map(axis => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  const length = shape.places?.[1]?.[0], words = kind === "scale" && length ? `${length} ${shape.unit}` : title(shape);
  return draw("g", { class: `${kind} ${shape === chosen ? "chosen" : ""}`, color: KINDS[kind].colour, tabindex: 0, role: "button", "aria-label": title(shape), "data-shape": shapes.indexOf(shape) },
    outline(points, !KINDS[kind].most),
    kind === "line" && points.length === 2 && directions(points, unit),
    kind === "ground" ? points.map(([x, y], at) => lettered(`${at + 1}`, [x, y - 16 * unit], unit)) :
      lettered(words, KINDS[kind].most ? [top[0], top[1] + (top[1] < 26 * unit ? 18 : -16) * unit] : middle, unit));
}

function handles(shape, unit) {
  const { kind, points } = shape, isChosen = shape === chosen, own = { color: KINDS[kind].colour, "data-shape": shapes.indexOf(shape) };
  const sides = isChosen && !KINDS[kind].most ? points.map((point, at) => [point, points[(at + 1) % points.length]]) : [];
  return [
    ...sides.map((ends, at) => apart(...ends) > 4 * REACH * unit && handle("middle", between(...ends), unit, { ...own, "data-side": at })),
    ...points.map((point, at) => handle("corner", point, unit,
      { ...own, "data-corner": at, tabindex: isChosen ? 0 : -1, role: "button", "aria-label": `${title(shape)}, point ${at + 1}, at ${point}` })),
  ].filter(Boolean);
}

function focusOn(shape, corner) {
  const index = shapes.indexOf(shape), which = corner == null ? ":not(.corner, .middle)" : `[data-corner="${corner}"]`;
  (canvas.querySelector(`[data-shape="${index}"]${which}`) ?? canvas).focus({ preventScroll: true });
}

function paint() {
  const unit = pixel(), focused = $("drawn").contains(document.activeElement) && document.activeElement.dataset;
  // Small shapes lie on large ones, so that each can be reached. The chosen one's corners follow it, for the Tab key.
  const ordered = shapes.toSorted((a, b) => breadth(b) - breadth(a));
  $("drawn").replaceChildren(
    ...ordered.map(shape => body(shape, unit)),
    ...ordered.filter(shape => shape !== chosen).flatMap(shape => handles(shape, unit)),
    ...chosen ? handles(chosen, unit) : []);
  if (focused) focusOn(shapes[focused.shape], focused.corner);
  paintPending();
}

function sketch() {
  const dragged = press && !pending.length && tool !== "ground" && apart(press.at, cursor) > NEAR * pixel();
  if (!dragged) return null;
  const [[left, top], [right, bottom]] = [snapped(press.at), cursor];
  return KINDS[tool].most ? [[left, top], cursor] : [[left, top], [right, top], cursor, [left, bottom]];
}

function paintPending() {
  const unit = pixel(), parts = [];
  if (tool && cursor) {
    const [x, y] = cursor, arm = 10 * unit, whole = sketch();
    parts.push(...outline(whole ?? [...pending, cursor], !!whole), ...pending.map(point => handle("corner", point, unit, {})),
      ...outline([[x - arm, y], [x + arm, y], cursor, [x, y - arm], [x, y + arm]]));
  } else if (document.activeElement === $("smallest") && $("smallest").value > 0) {
    const half = Math.sqrt($("smallest").value) / 2, [x, y] = size.map(side => side / 2);
    parts.push(...outline([[x - half, y - half], [x + half, y - half], [x + half, y + half], [x - half, y + half]], true),
      lettered("smallest", [x, y - half - 12 * unit], unit));
  }
  $("pending").replaceChildren(draw("g", { color: KINDS[tool]?.colour ?? "#fff" }, parts));
  canvas.classList.toggle("drawing", !!tool);
  for (const button of $("tools").children) button.ariaPressed = button.dataset.kind === tool;
  $("cancel").hidden = !tool;
  $("finish").hidden = !tool || !!KINDS[tool].most;
  $("finish").disabled = !tool || pending.length < KINDS[tool].least;
  say("place", cursor ? `x ${cursor[0]}, y ${cursor[1]}` : "");
  say("hint", hint());
}

function hint() {
  if (!tool) return chosen ? "Drag it or its points. Arrow keys nudge, Insert adds a point, and Delete removes one or the shape." : "Choose a tool, or a shape to change.";
  const how = KINDS[tool].most ? "Click its two ends." : `Click each ${tool === "ground" ? "point" : "corner"}, then Finish.`;
  return `${KINDS[tool].title} ${KINDS[tool].use}. ${how} Or use the arrow keys and Enter.`;
}

function fit() {
  const box = $("window"), style = getComputedStyle(box), rim = 2 * parseFloat(style.paddingLeft);
  const width = Math.min(box.offsetWidth - rim - 1, (parseFloat(style.maxHeight) - rim - 1) * size[0] / size[1]) * $("zoom").value;
  const middle = [(box.scrollLeft + box.clientWidth / 2) / box.scrollWidth, (box.scrollTop + box.clientHeight / 2) / box.scrollHeight];
  Object.assign($("frame").style, { width: `${width}px`, height: `${width * size[1] / size[0]}px` });
  canvas.setAttribute("viewBox", `-0.5 -0.5 ${size.join(" ")}`);
  box.scrollTo(middle[0] * box.scrollWidth - box.clientWidth / 2, middle[1] * box.scrollHeight - box.clientHeight / 2);
  paint();
}

function choose(shape) {
  if (shape === chosen) return;
  chosen = shape;
  show();
}

function useTool(kind) {
  [tool, pending, press] = [kind, [], null];
  if (kind) {
    cursor ??= snapped(size.map(side => side / 2));
    canvas.focus({ preventScroll: true });
  }
  paintPending();
}

function finish(points, byTouch) {
  const kind = tool, shape = { kind, points }, taken = shapes.map(other => other.name);
  if (KINDS[kind].named) for (let number = 1; !shape.name || taken.includes(shape.name); number++) shape.name = `${kind} ${number}`;
  if (kind === "scale") Object.assign(shape, { places: [[0, 0], [null, 0]], unit: "cm" });
  if (kind === "ground") Object.assign(shape, { places: points.map(() => [null, null]), unit: "m" });
  useTool(null);
  // A run has one scale or one ground.
  shapes = [...shapes.filter(other => !(KINDS[kind].real && KINDS[other.kind].real)), chosen = shape];
  changed();
  if (byTouch || !askFor(shape)) focusOn(shape);
}

// The first point or the last one again ends a polygon.
function place(point, near, byTouch) {
  const isLast = pending.length && apart(point, pending.at(-1)) <= near, isFirst = pending.length && apart(point, pending[0]) <= near;
  if (!isLast && !isFirst) pending.push(point);
  if (pending.length === KINDS[tool].most || (isLast || isFirst) && pending.length >= KINDS[tool].least) finish(pending, byTouch);
  else paintPending();
}

// Moves one corner or all from where they were, as far as the picture's edge.
function move(shape, from, corner, step) {
  const moved = corner == null ? from : [from[corner]];
  const [across, down] = step.map((length, axis) => {
    const [low, high] = span(moved, axis);
    return clamp(Math.round(length), Math.min(0, -low), Math.max(0, size[axis] - high));
  });
  shape.points = from.map(point => moved.includes(point) ? [+(point[0] + across).toFixed(3), +(point[1] + down).toFixed(3)] : point);
}

function split(shape, side) {
  shape.points = shape.points.toSpliced(side + 1, 0, snapped(between(shape.points[side], shape.points[(side + 1) % shape.points.length])));
  if (shape.kind === "ground") shape.places = shape.places.toSpliced(side + 1, 0, [null, null]);
  return side + 1;
}

function remove(shape, corner) {
  if (corner != null && shape.points.length > KINDS[shape.kind].least) {
    shape.points = shape.points.toSpliced(corner, 1);
    if (shape.kind === "ground") shape.places = shape.places.toSpliced(corner, 1);
  } else {
    [shapes, chosen] = [shapes.filter(other => other !== shape), null];
    canvas.focus({ preventScroll: true });
  }
  changed();
}

function target(event) {
  const { shape, corner, side } = event.target.closest("[data-shape]")?.dataset ?? {};
  return { shape: shapes[shape] ?? null, corner: corner && +corner, side: side && +side };
}

canvas.addEventListener("pointerdown", event => {
  if (!event.isPrimary || event.button) return;
  let { shape, corner, side } = target(event);
  event.preventDefault();
  canvas.setPointerCapture(event.pointerId);
  if (side != null) corner = split(shape, side);
  press = { at: pointed(event), shape, corner, from: shape?.points };
  cursor = snapped(press.at);
  if (!tool) chosen = shape;
  show();
  focusOn(shape, corner);
});

canvas.addEventListener("pointermove", event => {
  if (!event.isPrimary) return;
  const point = pointed(event), step = press && [0, 1].map(axis => point[axis] - press.at[axis]);
  cursor = snapped(point);
  if (press?.shape) {
    move(press.shape, press.from, press.corner, step);
    return show();
  }
  if (press && !tool) $("window").scrollBy(-step[0] / pixel(), -step[1] / pixel());
  paintPending();
});

canvas.addEventListener("pointerup", event => {
  if (!press || !event.isPrimary) return;
  cursor = snapped(pointed(event));
  const whole = tool && sketch(), byTouch = event.pointerType === "touch";
  press = null;
  if (whole) finish(whole, byTouch);
  else if (tool) place(cursor, NEAR * pixel(), byTouch);
  else changed();
});

canvas.addEventListener("pointercancel", () => {  // as when a second finger starts to zoom
  if (press?.shape) press.shape.points = press.from;
  press = null;
  changed();
});

canvas.addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { key } = event, { shape, corner } = target(event), step = STEPS[key]?.map(way => way * (event.shiftKey ? 10 : 1));
  const isEnter = key === "Enter" || key === " ", isDelete = key === "Delete" || key === "Backspace";
  if (tool && step) cursor = snapped(cursor.map((value, axis) => value + step[axis]));
  else if (tool && isEnter) place(cursor, 0);
  else if (tool && isDelete) pending.pop();
  else if (shape && step) {
    move(shape, shape.points, corner, step);
    changed();
  } else if (shape && isEnter) focusOn(shape, corner == null ? 0 : (corner + 1) % shape.points.length);
  else if (shape && isDelete) remove(shape, corner);
  else if (corner != null && (key === "Insert" || key === "+") && !KINDS[shape.kind].most) {
    const added = split(shape, corner);
    changed();
    focusOn(shape, added);
  } else return;
  event.preventDefault();
  paintPending();
});

canvas.addEventListener("keyup", event => event.key === "Tab" && target(event).shape && choose(target(event).shape));
$("tools").append(...Object.entries(KINDS).map(([kind, { title, colour, use }]) =>
  make("button", { "data-kind": kind, title: `${title} ${use}`, onclick: () => useTool(kind === tool ? null : kind) }, swatch(colour), title)));
$("finish").onclick = event => finish(pending, event.pointerType === "touch");
$("cancel").onclick = () => useTool(null);
$("zoom").onchange = () => { fit(); showPicture(); };
addEventListener("resize", fit);
