// Charts over time, and tables that sort. Both draw only what is in sight, however much there is.
const PAGE_ROWS = 25, DAY = 86400;
const ROUND_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const greatest = values => values.reduce((a, b) => Math.max(a, b), 0);

// Round times with their names, no closer than `least` seconds. With `day`, the date at time 0, they are times of day.
function timeTicks([from, to], least, day) {
  const step = ROUND_SECONDS.find(seconds => seconds >= least) ?? DAY * Math.ceil(least / DAY);
  const origin = day ? Date.parse(`${day}Z`) / 1000 : 0, ticks = [];
  for (let count = Math.ceil((origin + from) / step); count * step <= origin + to; count++) {
    const date = new Date(1000 * count * step).toISOString();
    const name = !day ? clock(count * step, +(step < 1)) : count * step % DAY ? date.slice(11, step < 60 ? 19 : 16) : date.slice(5, 10);
    ticks.push([count * step - origin, name]);
  }
  return ticks;
}

// `series` are [colour, bars], and a bar is [start, end, value]. `bands` are [class, start, end, words].
function chart(svg, { span, day, series, bands, label, onpick }) {
  const width = svg.getBoundingClientRect().width, height = 140, top = 10, bottom = height - 22;
  const most = Math.max(1, ...series.map(([, bars]) => greatest(bars.map(bar => bar[2]))));
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most / 4))), step = power * [1, 2, 5, 10].find(times => 4 * times * power >= most);
  const ceiling = step * Math.ceil(most / step), start = 12 + 8 * `${ceiling}`.length, end = width - 4;
  const x = time => start + (end - start) * (time - span[0]) / (span[1] - span[0]), y = value => bottom - (bottom - top) * value / ceiling;
  const across = (from, to, least) => [x(from), Math.max(least, Math.min(x(to), end) - x(from))].map(length => +length.toFixed(2));
  const parts = [];
  for (let value = 0; value <= ceiling; value += step)
    parts.push(draw("line", { x1: start, x2: end, y1: y(value), y2: y(value) }),
      draw("text", { class: "value", x: start - 6, y: y(value) + 4, "text-anchor": "end" }, value));
  for (const [time, name] of timeTicks(span, (span[1] - span[0]) * 72 / Math.max(end - start, 72), day)) {
    const half = 4 * name.length;
    parts.push(draw("line", { x1: x(time), x2: x(time), y1: top, y2: bottom + 5 }),
      x(time) + half <= width && draw("text", { class: "time", x: Math.max(x(time), half), y: height - 4, "text-anchor": "middle" }, name));
  }
  for (const [colour, bars] of series) {
    const outlines = bars.filter(bar => bar[2]).map(([from, to, value]) => {
      const [at, wide] = across(from, to, 1);
      return `M${at} ${bottom}V${y(value).toFixed(1)}h${wide}V${bottom}z`;
    });
    parts.push(draw("path", { fill: colour, d: outlines.join("") || null }));
  }
  for (const [kind, from, to, words] of bands) {
    const [at, wide] = across(from, to, 3);
    parts.push(draw("rect", { class: kind, x: at, width: wide, y: kind === "gap" ? top : 0, height: kind === "gap" ? bottom - top : 7 }, draw("title", {}, words)));
  }
  filled(svg, { height, role: "img", "aria-label": label }, []).replaceChildren(...parts.filter(Boolean));
  svg.onclick = event => {
    const share = (event.clientX - svg.getBoundingClientRect().x - start) / (end - start);
    onpick(span[0] + (span[1] - span[0]) * Math.min(Math.max(share, 0), 1));
  };
}

// A column has a `title`, a `value` of a row to sort by, perhaps a `cell` to show instead, and `text` if it holds words.
function listing(holder, rows, columns, { onpick, searched, sortBy } = {}) {
  const collator = new Intl.Collator("en", { numeric: true });
  let shown = rows, first = 0, by = sortBy ?? null, way = -1, picked = null;
  const heads = columns.map(column => make("th", { class: column.text && "text", scope: "col" },
    column.value ? make("button", { onclick() { [way, by] = [by === column ? -way : 1, column]; arrange(); } }, column.title) : column.title));
  const body = make("tbody"), place = make("span", { class: "faint", role: "status" });
  const [back, on] = [["Previous", -1], ["Next", 1]].map(([name, turn]) => make("button", { onclick() { first += turn * PAGE_ROWS; fill(); } }, name));
  const search = searched && make("input", { type: "search", placeholder: searched.hint, "aria-label": searched.hint, oninput: arrange });

  function arrange() {
    const wanted = search?.value.trim().toLowerCase();
    shown = wanted ? rows.filter(row => searched.test(row, wanted)) : rows;
    if (by) shown = shown.toSorted((a, b) => {
      const [p, q] = [by.value(a), by.value(b)];  // empty cells go last, either way
      return p == null || q == null ? (p == null) - (q == null) : way * (typeof p === "string" ? collator.compare(p, q) : p - q);
    });
    heads.forEach((head, at) => head.ariaSort = columns[at] !== by ? null : way > 0 ? "ascending" : "descending");
    first = 0;
    fill();
  }

  function fill() {
    body.replaceChildren(...shown.slice(first, first + PAGE_ROWS).map(row => {
      const line = make("tr", { class: row === picked && "picked" },
        columns.map(column => make("td", { class: column.text && "text" }, (column.cell ?? column.value)(row))));
      line.onclick = () => {
        picked = row;
        for (const other of body.children) other.classList.toggle("picked", other === line);
        onpick?.(row);
      };
      return line;
    }));
    [back.disabled, on.disabled] = [!first, first + PAGE_ROWS >= shown.length];
    place.textContent = shown.length ? `${first + 1} to ${Math.min(first + PAGE_ROWS, shown.length)} of ${shown.length.toLocaleString("en")}` : "None";
  }

  if (rows.length > PAGE_ROWS) holder.append(make("div", { class: "bar" }, search, back, on, place));
  holder.append(make("div", { class: "scroll" }, make("table", {}, make("thead", {}, make("tr", {}, heads)), body)));
  arrange();
}
