// Asks for one picture at a time, with its numbers, so that any number of tabs share the browser's few connections.
const SHORTEST_INTERVAL = 1000 / 30, MOST_ROWS = 50;
let view = "objects", version = "", run = { source: "isoline", ending: "" };
let frozen = false;  // a run that cannot wait goes on behind a paused page

function control(order) {
  ask("control", order).catch(() => {});  // the next poll says that the server has gone
}

function offer(views) {
  for (const name of views.filter(name => ![...$("views").children].some(button => button.textContent === name)))
    $("views").append(make("button", { onclick() { view = name; version = ""; frozen = false; refresh(); } }, name));
  for (const button of $("views").children) button.ariaPressed = button.textContent === view;
}

function showControls() {
  const { paced, paused, ending } = run;
  $("pause").hidden = !!ending || run.frame == null;
  $("step").hidden = $("speed").hidden = $("pause").hidden || !paced;
  $("again").hidden = !run.repeatable;
  say("pause", paused || frozen ? "Play" : "Pause");
  if (document.activeElement !== $("speed")) $("speed").value = run.speed;
}

function showFrame() {
  const [outages, lost] = run.outages, moving = !(run.ending || run.paused || run.trouble);
  say("status", [
    `frame ${run.frame}`,
    clock(run.time) + (run.duration ? ` of ${clock(run.duration)}` : ""),
    moving && `${run.rate.toFixed(1)} frames/s`,
    run.live && `${run.dropped} dropped`,
    outages && `lost ${counted(outages, "time")}, for ${clock(lost)}`,
    `${run.objects.length} in view`,
  ].filter(Boolean).join(" · "));
  offer(run.views);
  if (!run.picture) return;
  Object.assign($("picture"), { src: run.picture, hidden: false }).dataset.view = run.view;
  $("picture").style.aspectRatio = run.size.join(" / ");
  Object.assign($("played"), { hidden: !run.duration, value: run.time / (run.duration || Infinity) });
  say("unit", `speed, ${run.unit}`);
  $("counted").hidden = !run.counts.length;
  $("counts").replaceChildren(...run.counts.map(([name, words]) =>
    make("tr", {}, make("th", { class: "text" }, name), make("td", { class: "text" }, words))));
  $("objects").replaceChildren(...run.objects.slice(0, MOST_ROWS).map(([id, colour, label, state, area, speed]) =>
    make("tr", {}, make("th", { class: "text" }, swatch(`rgb(${colour})`), `${id} ${label ?? ""}`),
      [state, Math.round(area), figure(speed)].map(text => make("td", {}, text)))));
}

function refresh() {
  say("source", document.title = run.source);
  say("notice", run.trouble || run.ending + (run.ending && run.stays ? " Ctrl-C in its terminal closes this page." : ""));
  $("picture").classList.toggle("stale", !!run.trouble);
  showControls();
  if (run.frame == null) say("status", "Waiting for the first frame");
  else if (!frozen) showFrame();
}

async function watch() {
  for (;;) {
    const rest = sleep(SHORTEST_INTERVAL), asked = view;
    try {
      const news = await ask(`status?${new URLSearchParams({ view, after: version })}`);
      if (asked !== view) continue;
      run = news;
      frozen &&= !run.ending;
      version = run.version;
    } catch (error) {
      run = error.refused ? { ...run, trouble: error.message } :
        { ...run, ending: "The run has ended.", trouble: "", stays: false, repeatable: false };
    }
    refresh();
    if (run.ending && !run.stays) {
      for (const button of $("views").children) button.disabled = !DATA.returns;
      if (!DATA.returns) return;
      await sleep(2000);
    }
    await rest;
    while (document.hidden) await sleep(100);
  }
}

$("pause").onclick = () => {
  if (run.paced) return control({ paused: !run.paused });
  [frozen, version] = [!frozen, ""];
  showControls();
};
$("step").onclick = () => control({ paused: true, step: true });
$("speed").onchange = () => control({ speed: +$("speed").value });
$("again").onclick = () => control({ again: true });
addEventListener("keydown", event => {
  if (event.key !== " " || event.target !== document.body || $("pause").hidden) return;
  event.preventDefault();
  $("pause").click();
});
watch();
