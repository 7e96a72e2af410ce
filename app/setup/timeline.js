// The picture for the slider's time: the tracker's own inside the stretch that was tried, and the plain one elsewhere.
const LIVE_INTERVAL = 100;  // milliseconds
let input = {};  // what the server said of it
let tried = null;  // the last finished trial
let live = false, playing = null;  // while playing: a token of that one loop
let fetching = false, shownAddress = "";

function wantedPicture() {
  const time = +$("time").value, slack = 0.6 / input.rate, times = tried?.times;
  if (live || input.camera && !tried) return `picture?time=0&at=${live ? Date.now() : 0}`;
  const isClose = $("zoom").value > 1 && !playing && !input.camera;  // a trial's pictures may be reduced
  if (!times || isClose || time < times[0] - slack || time > times.at(-1) + slack) return `picture?time=${time}`;
  return `picture?trial=${tried.number}&index=${Math.max(0, times.findLastIndex(at => at <= time + slack / 2))}`;
}

// One request at a time, and then the latest wish.
async function showPicture() {
  showTime();
  if (fetching) return;
  fetching = true;
  for (let address; (address = wantedPicture()) !== shownAddress;) {
    shownAddress = address;
    try {
      const { picture, view = [0, 0, ...size], trouble = "", open = input.open } = await ask(address);
      const [left, top, width, height] = view.map((length, at) => `${100 * length / size[at % 2]}%`);
      Object.assign($("picture").style, { left, top, width, height });
      Object.assign($("picture"), { src: picture }).dataset.address = address;
      say("notice", trouble);
      if (input.camera) [input.open, live] = [open, live && open];
    } catch (error) {
      complain(error);
      if (!error.refused) live = false;
    }
    if (live) await sleep(LIVE_INTERVAL);
    while (document.hidden) await sleep(LIVE_INTERVAL);
  }
  fetching = false;
  showTime();
}

function showTime() {
  const times = tried?.times, last = input.camera ? times?.at(-1) ?? 0 : Math.max(0, input.duration - 1 / input.rate);
  Object.assign($("time"), { max: last, step: "any", disabled: !last });
  say("clock", live ? "" : clock(+$("time").value));
  say("play", playing ? "Pause" : "Play");
  $("play").disabled = !tried;
  $("live").hidden = !input.open;
  $("live").ariaPressed = live;
  $("try").hidden = input.camera && !input.open;
  $("stretch").hidden = !times || input.camera || !last;
  if (!$("stretch").hidden)
    Object.assign($("stretch").style, { left: `${100 * times[0] / last}%`, width: `${Math.min(100, 100 * (times.at(-1) - times[0]) / last)}%` });
}

function showPaths() {
  const paths = $("show-paths").checked && tried ? tried.paths : [];
  $("paths").replaceChildren(...paths.map(([colour, points]) => draw("polyline", { stroke: `rgb(${colour})`, points: points.join(" ") })));
}

function seek(time) {
  [live, playing, $("time").value] = [false, null, time];
  showPicture();
}

async function play() {
  const began = Date.now(), from = +$("time").value, token = playing = {};
  live = false;
  while (playing === token && tried) {
    const first = tried.times[0], length = tried.times.at(-1) - first + 1 / input.rate;
    const offset = from >= first && from < first + length ? from - first : 0;
    // A time-lapse goes at five frames a second or more.
    $("time").value = first + (offset + (Date.now() - began) / 1000 * Math.max(1, 5 / input.rate)) % length;
    showPicture();
    await sleep(30);
  }
}

$("time").oninput = () => seek(+$("time").value);
$("time").onkeydown = event => {  // a frame at a time, or a second with Shift
  const way = STEPS[event.key]?.[0];
  if (!way) return;
  event.preventDefault();
  seek(+$("time").value + way * Math.max(+event.shiftKey, 1 / input.rate));
};
$("play").onclick = () => playing ? seek(+$("time").value) : play();
$("live").onclick = () => { [live, playing] = [!live, null]; showPicture(); };
$("show-paths").onchange = showPaths;
