// Builds the summary from DATA, whose tables are those of --tables.
const MOST_PATHS = 1000, MOST_BANDS = 500, RUN_UP = 1;  // the last in seconds
const SERIES = ["#3b7ddd", "#e08a1e"];
const table = ({ columns, rows }) => rows.map(row => Object.fromEntries(columns.map((name, at) => [name, row[at]])));
const [objects, events, intervals, doubts] = [DATA.objects, DATA.events, DATA.intervals, DATA.doubts].map(table);
doubts.forEach((row, at) => Object.assign(row, { ids: row.ids.replaceAll(" ", ", "), picture: DATA.doubtPictures[at] }));
const gaps = DATA.gaps.map(([start, end]) => ({ start, end, seconds: end && end - start }));
const looks = new Map(DATA.looks.map(([id, colour, portrait, path]) => [id, { colour: `rgb(${colour})`, portrait, path }]));
const span = [DATA.span[0], Math.max(DATA.span[1], greatest(gaps.map(gap => gap.end)))];
const playable = DATA.videos.length > 0, video = $("video");
let moment = null;  // the seconds of the video that are being played

function play(words, from, to = Infinity) {
  if (!playable) return;
  const [start, address] = DATA.videos.findLast(([start]) => start <= from) ?? DATA.videos[0];
  moment = { from: Math.max(0, from - RUN_UP - start), to: to + RUN_UP - start };
  $("player").hidden = false;
  say("playing", words);
  if (video.getAttribute("src") !== address || video.error) video.src = address;
  video.currentTime = moment.from;
  video.play().catch(() => {});  // onerror says why
}
video.ontimeupdate = () => {
  if (moment && video.currentTime >= moment.to) {
    moment = null;
    video.pause();
  }
};
video.onerror = () => say("playing",
  `${decodeURIComponent(video.getAttribute("src"))} cannot be played: it has moved, or this browser lacks its codec.`);
$("shut").onclick = () => { video.pause(); $("player").hidden = true; };
addEventListener("keydown", event => event.key === "Escape" && $("shut").click());

const pathOf = (id, more) => draw("polyline", { stroke: looks.get(id).colour, points: looks.get(id).path.join(" "), ...more }, draw("title", {}, `object ${id}`));

function pick(row) {
  $("picked").replaceChildren(pathOf(row.id));
  $("paths").classList.add("behind");
  play(`Object ${row.id}, from ${clock(row.first)} to ${clock(row.last)}`, row.first, row.last);
}

function drawPaths() {
  const longest = objects.toSorted((a, b) => b.distance - a.distance).slice(0, MOST_PATHS);
  $("paths").append(...longest.map(row => pathOf(row.id, { onclick: () => pick(row) })));
  $("paths").classList.toggle("many", longest.length > 100);
  if (objects.length > MOST_PATHS) say("paths-note", `of the ${MOST_PATHS.toLocaleString("en")} that went furthest`);
  $("scene").onclick = () => { $("picked").replaceChildren(); $("paths").classList.remove("behind"); };
}

// Each name takes the nearest free place above or below its mark's middle.
function drawMarks() {
  const [left, top, width, height] = DATA.view, unit = width / $("map").getBoundingClientRect().width, taken = [];
  $("marks").replaceChildren(...DATA.marks.map(([, kind, points]) => draw("polygon", { class: kind, points: points.join(" ") })));
  for (const [name, , points] of DATA.marks) {
    const middle = [0, 1].map(axis => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    const text = $("marks").appendChild(draw("text", { "font-size": 13 * unit }, name.length > 24 ? `${name.slice(0, 23)}…` : name));
    const half = text.getComputedTextLength() / 2 + 3 * unit, line = 19 * unit;
    const x = Math.min(Math.max(middle[0], left + half), left + width - half), home = Math.min(Math.max(middle[1], top + line), top + height - line);
    const places = Array.from({ length: 41 }, (_, turn) => home + line * Math.ceil(turn / 2) * (turn % 2 ? -1 : 1));
    const y = places.find(y => y > top + line / 2 && y < top + height - line / 2 &&
      taken.every(other => Math.abs(other.x - x) >= other.half + half || Math.abs(other.y - y) >= 0.99 * line));
    if (y === undefined) text.remove();
    else taken.push({ x, y, half });
    filled(text, { x, y }, []);
    if (y !== undefined && y !== home) $("marks").prepend(draw("line", { x1: middle[0], y1: middle[1], x2: x, y2: y }));
  }
}

const lost = gaps.slice(0, MOST_BANDS).map(({ start, end }) => ["gap", start, end ?? span[1], `camera lost at ${clock(start)}`]);
const common = {
  span, day: span[1] - span[0] > 600 && DATA.day,
  onpick: time => play(`From ${clock(time)}`, time + RUN_UP),
};
const charts = [[$("activity"), {
  ...common, label: "Objects in view over time",
  series: [[SERIES[0], DATA.bars[1].map((count, at) => [span[0] + at * DATA.bars[0], span[0] + (at + 1) * DATA.bars[0], count])]],
  bands: [...lost, ...doubts.slice(0, MOST_BANDS).map(({ start, end, ids }) => ["doubt", start, end, `ids ${ids} at ${clock(start)}`])],
}]];

function addCountChart(name, keys) {
  const bars = (key, side) => intervals.map(row => {
    const width = 0.42 * (row.end - row.start), start = row.start + (0.19 + side) * width;
    return [start, start + width, row[`${name}:${key}`]];
  });
  const svg = draw("svg", { class: "chart" }), series = keys.map((key, side) => [SERIES[side], bars(key, side)]);
  const every = DATA.interval < 60 ? `${DATA.interval} s` : DATA.interval < 3600 ? `${DATA.interval / 60} min` : `${DATA.interval / 3600} h`;
  $("charts").append(make("div", {}, make("h3", {}, name, " ",
    make("small", {}, keys.flatMap((key, side) => [swatch(SERIES[side]), key]), `, in each ${every}`)), svg));
  charts.push([svg, { ...common, series, bands: lost, label: `Counts at ${name} over time` }]);
}

// How a table's columns are headed and shown. Those that say nothing in this run are left out.
function columnsOf(names, rows) {
  const { unit, speedUnit } = DATA;
  const units = { distance: unit, length: unit, area: `${unit}²`, moving: "s", resting: "s", estimated: "s", heading: "°", chance: "%" };
  const titles = { first: "first seen", last: "last seen", at: "time of day", first_at: "time of day", start_at: "time of day" };
  const times = ["first", "last", "time", "start", "end"], opening = names.find(name => times.includes(name));
  return names.flatMap(name => {
    const value = row => row[name], speed = !name.includes(":") && name.match(/^(.*speed)(_.+)?$/);
    const isIdle = rows.every(row => row[name] == null || name === "estimated" && !row[name]);
    if (isIdle || ["last_at", "end_at"].includes(name) || speed && speedUnit && !speed[2]) return [];
    const column = { value, title: titles[name] ?? name, text: ["label", "name"].includes(name) };
    if (name.includes(":")) column.title = name.replace(/:seconds$/, ", s").replaceAll(":", " ");
    if (speed) column.title = `${speed[1].replace("_", " ")}, ${speedUnit ?? `${unit}/s`}`;
    if (name in units) column.title += `, ${units[name]}`;
    column.cell = row => {
      const content = row[name];
      if (content == null) return "";
      if (name === opening && playable) return make("button", { class: "link", title: "Play" }, clock(content));
      if (times.includes(name)) return clock(content);
      if (titles[name]) return content.slice(0, 19).replace("T", " ");
      if (name === "id") return [looks.has(content) && swatch(looks.get(content).colour), content];
      return typeof content === "number" ? figure(name === "chance" ? 100 * content : content) : content;
    };
    return column;
  });
}

const pictures = (find, alt) => ({ title: "", cell: row => find(row) && make("img", { src: find(row), alt: alt(row) }) });

function addListings() {
  const portraits = pictures(row => looks.get(row.id)?.portrait, row => `object ${row.id}`);
  const named = (row, wanted) => `${row.id}` === wanted || [row.label, row.name].some(words => words?.toLowerCase().includes(wanted));
  listing($("objects"), objects, [portraits, ...columnsOf(DATA.objects.columns, objects)], { onpick: pick, searched: { hint: "Id or label", test: named } });
  listing($("events"), events, [portraits, ...columnsOf(DATA.events.columns, events)], {
    onpick: row => play(`Object ${row.id} at ${row.name}, ${clock(row.time)}`, row.time, row.time + RUN_UP),
    searched: { hint: "Id, label or name", test: named },
  });
  listing($("intervals"), intervals, columnsOf(DATA.intervals.columns, intervals), { onpick: row => play(`From ${clock(row.start)}`, row.start, row.end) });
  listing($("gaps"), gaps, columnsOf(["start", "end", "seconds"], gaps), { onpick: row => play(`Lost at ${clock(row.start)}`, row.start, row.start) });
  const columns = [pictures(row => row.picture, row => `ids ${row.ids}`), ...columnsOf(DATA.doubts.columns, doubts)];
  listing($("doubts"), doubts, columns, {
    onpick: row => play(`Ids ${row.ids}, from ${clock(row.start)} to ${clock(row.end)}`, row.start, row.end),
    searched: { hint: "Id", test: (row, wanted) => row.ids.split(", ").includes(wanted) },
    sortBy: columns.find(column => column.title.startsWith("chance")),
  });
}

const parts = { heat: objects, objects, activity: [...objects, ...gaps], gaps, counts: DATA.marks, intervals: events, events, doubts };
for (const [name, rows] of Object.entries(parts)) $(`${name}-part`).hidden = !rows.length;
if (DATA.judged && !doubts.length) {
  $("doubts-part").hidden = false;
  $("doubts").replaceChildren(make("p", { class: "empty" }, "The tracker was in doubt at no moment."));
}
$("nothing").hidden = objects.length > 0;
document.body.classList.toggle("playable", playable);
if (!objects.length) say("scene-title", "The scene");
else if (playable) say("advice", "Click an object, an event or a chart to play that moment.");
else if (DATA.offered) say("advice", "If the run also writes a video, this page plays its moments.");
if (DATA.day) say("when", `, from ${new Date(Date.parse(`${DATA.day}Z`) + 1000 * span[0]).toISOString().slice(0, 19).replace("T", " ")}`);
filled($("activity-key"), {}, [gaps.length > 0 && [swatch("color-mix(in srgb, var(--bad) 35%, transparent)"), "camera lost "], doubts.length > 0 && [swatch("#d97706"), "doubtful"]]);
const happened = new Set(events.map(event => event.name));
for (const [name, , , keys] of DATA.marks) if (happened.has(name)) addCountChart(name, keys.slice(0, 2));
drawPaths();
addListings();

let drawnFor = 0;
new ResizeObserver(() => {
  const width = $("map").getBoundingClientRect().width + document.body.clientWidth;
  if (width === drawnFor || !document.body.clientWidth) return;
  drawnFor = width;
  requestAnimationFrame(() => {
    drawMarks();
    for (const [svg, options] of charts) chart(svg, options);
  });
}).observe(document.body);
