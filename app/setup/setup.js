// The whole page: opening, undoing, trying and saving.
const CALM = 250;  // milliseconds without a change, before it is checked
let opened = { shapes: [], knobs: {} };  // as the file had them
let knobs = {}, start = 0;  // sensitivity and smallest size; and where the trial begins
let states = [], lastTyped = null;  // the states that Undo steps through, the present one last
let checks = 0, timer;

const snapshot = () => JSON.stringify({ shapes, knobs });
const isSaved = () => snapshot() === states[0];

function draft() {
  const moved = Object.entries(knobs).filter(([name, value]) => value !== opened.knobs[name]);
  return { opened: opened.shapes, shapes, knobs: Object.fromEntries(moved), start };
}

function complain(error) {
  say("notice", error.refused ? sentence(error.message) : "isoline setup has stopped, so this page can no longer save.");
}

function show() {
  paint();
  showCards();
}

function showKnobs() {
  const sensitivity = knobs.sensitivity ?? input.sensitivity.usual;
  for (const [id, value] of [["sensitivity", sensitivity], ["slider", Math.log2(sensitivity)], ["smallest", knobs.smallest ?? ""]])
    if (document.activeElement !== $(id)) $(id).value = value;
}

function showFile() {
  $("undo").disabled = states.length < 2;
  $("saved").className = "faint";
  say("saved", !isSaved() ? `Not yet saved to ${input.file}` : input.command ? `Saved in ${input.file}` : `Save will write ${input.file}`);
  $("run").hidden = !input.command || !isSaved();
}

// After any change. What is typed into one field at a go is undone at a go.
function changed(typedIn = null) {
  if (snapshot() !== states.at(-1)) {
    if (typedIn && typedIn === lastTyped && states.length > 1) states.pop();
    states.push(snapshot());
    lastTyped = typedIn;
    clearTimeout(timer);
    timer = setTimeout(check, CALM);
  }
  show();
  showKnobs();
  showFile();
}

function undo() {
  if (states.length < 2) return;
  states.pop();
  ({ shapes, knobs } = JSON.parse(states.at(-1)));
  chosen = lastTyped = null;
  changed();
  check();
}

function report(trial, asked, problems) {
  const counts = new Map(trial.counts);
  const speed = trial.speed && `Things move at about ${figure(trial.speed[0])} ${trial.speed[1]}.`;
  remarks = new Map(asked.map((shape, at) =>
    [shape, { problem: problems[at], finding: KINDS[shape.kind].real ? speed : counts.get(shape.name?.trim()) }]));
  showCards();
  $("result").className = trial.problem ? "bad" : "";
  $("result").ariaBusy = !trial.done;
  if (!trial.done) return;
  const isNew = trial.number !== tried?.number;
  tried = trial.problem ? null : trial;
  if (tried) {
    const [first, last] = [tried.times[0], tried.times.at(-1)];
    const stretch = input.camera ? `in the ${Math.round(last)} s that were recorded` : `from ${clock(first)} to ${clock(last)}`;
    const doubt = tried.seen == null ? "" : `, as the file's count demands, though the video shows ${tried.seen}`;
    say("result", tried.objects ? `${counted(tried.objects, "object")} ${stretch}${doubt}.` :
      `Nothing was found ${stretch}. Try another time, a higher sensitivity or a smaller size.`);
  } else {
    say("result", sentence(trial.problem));
    playing = null;
  }
  if (isNew) showPaths();
  showPicture();
}

async function check() {
  const own = ++checks, asked = [...shapes];
  try {
    let { trial, problems } = await ask("check", draft());
    if (own !== checks) return;
    report(trial, asked, problems);
    if (trial.done) return;
    for (const began = Date.now(); !trial.done;) {
      const slow = Date.now() - began > 4000 ? "The first time on a computer takes half a minute." : "";
      say("result", `${input.open ? "Recording and tracking" : "Tracking"}… ${trial.share == null ? slow : `${Math.round(100 * trial.share)}%`}`);
      await sleep(150);
      if (own !== checks) return;
      trial = await ask(`trial?trial=${trial.number}`);
    }
    if (own === checks) trial.problem ? report(trial, asked, problems) : check();
  } catch (error) {
    complain(error);
  }
}

function take(state) {
  input = opened = state;
  ({ size, units } = state);
  shapes = structuredClone(state.shapes).map((shape, was) => ({ ...shape, was }));
  chosen = shapes.find(shape => `${shape.points}` === `${chosen?.points}`) ?? null;
  knobs = { ...state.knobs };
  states = [snapshot()];
  $("masks").hidden = !state.masks;
  say("command", state.command);
  say("where", `Run this in ${state.folder}${state.masked ? ", with the camera's whole address" : ""}:`);
  changed();
  check();
}

async function save() {
  const focused = document.activeElement;
  document.body.inert = true;  // a change made meanwhile would be lost
  try {
    take(await ask("save", draft()));
  } catch (error) {
    $("saved").className = "bad";
    say("saved", `Not saved: ${error.refused ? error.message : "isoline setup has stopped"}.`);
  }
  document.body.inert = false;
  ($("run").hidden ? $("saved") : $("run")).scrollIntoView({ block: "nearest" });
  (focused.isConnected ? focused : $("save")).focus({ preventScroll: true });
}

async function tryAgain() {
  start = +$("time").value;
  if (input.camera) {
    await ask("record", {}).catch(complain);
    [live, playing] = [true, null];
    showPicture();
  }
  check();
}

function turn(id, name, value) {
  $(id).oninput = () => {
    knobs[name] = $(id).value === "" ? null : value(+$(id).value);
    changed($(id));
  };
}

async function begin() {
  const state = await ask("state"), [least, most] = state.sensitivity.range;
  document.title = `${state.source} · isoline setup`;
  say("source", state.source);
  say("try", state.camera ? "Record again" : "Try from this time");
  Object.assign($("sensitivity"), { min: least, max: most });
  Object.assign($("slider"), { min: Math.log2(least), max: Math.log2(most) });
  document.querySelector("main").hidden = false;
  [start, live] = [state.start ?? 0, !!state.open];
  take(state);
  fit();
  showTime();
  $("time").value = start;
  showPicture();
}

turn("sensitivity", "sensitivity", number => number);
turn("slider", "sensitivity", number => +(2 ** number).toFixed(2));
turn("smallest", "smallest", number => number);
$("smallest").onfocus = $("smallest").onblur = paintPending;
$("try").onclick = tryAgain;
$("undo").onclick = undo;
$("save").onclick = save;
$("copy").onclick = () => navigator.clipboard.writeText(input.command);
addEventListener("keydown", event => {
  const command = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key.toLowerCase();
  if (event.key === "Escape") tool ? useTool(null) : choose(null);
  else if (event.key === "Enter" && event.target.matches(".shape input")) focusOn(chosen);
  else if (command === "s") save();
  else if (command === "z" && !event.target.matches("input:not([type=range])")) undo();
  else return;
  event.preventDefault();
});
addEventListener("beforeunload", event => states.length && !isSaved() && event.preventDefault());
begin().catch(complain);
