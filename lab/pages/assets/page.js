const AXIS = {
  gridcolor: "#edf0f3", linecolor: "#b6c0ca", zerolinecolor: "#d5dbe1",
  automargin: true, minorloglabels: "complete", title: { standoff: 8 },
};
const CORNER = { gridcolor: "#e1e6eb", linecolor: "#b6c0ca" };
const LOOK = {
  font: { family: 'system-ui, "Segoe UI", sans-serif', size: 12, color: "#1d2733" },
  colorway: {{ colours | tojson }},
  margin: { l: 48, r: 12, t: 12, b: 40 },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", maxheight: 5000, tracegroupgap: 0 },
  hoverlabel: { namelength: -1 },
  autotypenumbers: "strict",
  xaxis: AXIS,
  yaxis: AXIS,
  ternary: { aaxis: CORNER, baxis: CORNER, caxis: CORNER },
};
const LETTER_PX = 7.5;
// A figure's height allows this much for its legend, and as much for the labels under it.
const LABELS_PX = 30;
// Inside a card, on A4 or Letter with the browser's own margins.
const PAPER_PX = 670;
// The buttons are listed so that none can send a figure anywhere.
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage"]] };

function merged(under, over) {
  const isTable = (value) => value?.constructor === Object;
  if (!isTable(under) || !isTable(over)) return over;
  const shared = Object.keys(over).map((key) => [key, merged(under[key], over[key])]);
  return { ...under, ...Object.fromEntries(shared) };
}

// plotly.js cuts off a label that is too long. Ours are escaped, so one with a tag has been laid out already.
function wrapped(label, widthPx) {
  if (typeof label !== "string" || label.includes("<")) return label;
  const most = Math.max(Math.floor(widthPx / LETTER_PX), 8);
  const letter = "(?:&\\w+;|[^&])";
  const line = new RegExp(`${letter}{1,${most}}$|${letter}{1,${most}}[ ,_-]|${letter}{1,${most}}`, "gu");
  return label.match(line)?.join("<br>") ?? label;
}

// Names along an axis are wrapped. Those under a figure stand upright if they have no room side by side.
function nameTicks(data, widthPx) {
  const names = (side) => [...new Set(data.flatMap((trace) => trace[side] ?? []))].filter((name) => typeof name === "string");
  const aliases = (side, px) => Object.fromEntries(names(side).map((name) => [name, wrapped(name, px)]));
  const across = names("x");
  const leftPx = Math.min(Math.max(0, ...names("y").map((name) => name.length)) * LETTER_PX, widthPx * 0.28);
  const eachPx = (widthPx - leftPx - 110) / across.length;
  const fits = eachPx >= LETTER_PX * Math.min(Math.max(0, ...across.map((name) => name.length)), 9);
  const upright = { tickangle: 90, labelalias: eachPx < 45 ? {} : aliases("x", 190) };
  return {
    xaxis: !across.length ? {} : fits ? { tickangle: 0, labelalias: aliases("x", eachPx) } : upright,
    yaxis: { labelalias: aliases("y", widthPx * 0.28) },
  };
}

// What long or many names need beyond that allowance. Without it they squeeze the data, or are hidden.
function extraHeight(plot) {
  const tallest = (parts) => Math.max(0, ...[...plot.querySelectorAll(parts)].map((part) => part.getBoundingClientRect().height));
  const over = (parts) => Math.max(Math.round(tallest(parts)) - LABELS_PX, 0);
  const rows = plot.querySelectorAll(".ytick").length * tallest(".ytick:has(.line)");
  return over(".legend .bg") + over(".xtick") + Math.max(Math.round(rows) - 200, 0);
}

async function draw(figure) {
  const { data, layouts } = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  const usual = { template: { layout: LOOK }, height: 320, uirevision: "kept", ...nameTicks(data, plot.clientWidth) };
  const layout = layouts.reduce(merged, usual);
  const isNew = !plot.data;
  for (const trace of data) trace.name = wrapped(trace.name, plot.clientWidth - 130);
  for (const note of layout.annotations ?? []) note.text = wrapped(note.text, plot.clientWidth * 0.45);
  const saving = { format: "svg", filename: figure.querySelector("h3").textContent, width: null, height: null };
  const drawTaller = (extra) => {
    plot.extra = extra;
    plot.style.height = `${layout.height + extra}px`;
    const taller = { ...structuredClone(layout), height: layout.height + extra };
    return Plotly.react(plot, data, taller, { ...CONFIG, toImageButtonOptions: saving });
  };
  await drawTaller(plot.extra ?? 0);
  const extra = layout.ternary ? 0 : extraHeight(plot); // A triangle has made its own room.
  if (extra !== plot.extra) await drawTaller(extra);
  if (isNew) plot.on("plotly_afterplot", () => makeScalable(plot));
  makeScalable(plot);
}

function makeScalable(plot) {
  for (const svg of plot.querySelectorAll(".main-svg")) {
    const [width, height] = ["width", "height"].map((side) => svg.getAttribute(side));
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    plot.style.setProperty("--shape", `${width} / ${height}`);
    plot.style.setProperty("--width", `${width}px`);
  }
}

function fitTables(within, widthPx) {
  for (const table of within.querySelectorAll(".scroll table")) {
    table.className = "";
    table.style.width = "0";
    const tooWide = table.offsetWidth > (widthPx ?? table.parentElement.clientWidth);
    table.style.width = "";
    table.classList.toggle("stacked", tooWide);
  }
}

// A number field would read 0,5 as 5. Returns the mL, or else what is wrong.
function typedVolume(text) {
  const number = text.normalize("NFKC").trim().replace(/\s*ml$/i, "");
  if (/^[1-9]\d{0,2},\d{3}$/.test(number)) return `Write ${number.replace(",", "")} or ${number.replace(",", ".")}.`;
  const volume = /^(\d+[.,]?\d*|[.,]\d+)$/.test(number) ? Number(number.replace(",", ".")) : NaN;
  return volume > 0 && volume < 1e9 ? volume : "Type a volume, such as 10 or 2.5.";
}

// As `digits.fixed` does in Python: three decimals, or three significant digits.
function amount(ml) {
  return ml.toFixed(ml < 1e-9 ? 3 : Math.max(3, 2 - Math.floor(Math.log10(ml) + 1e-9)));
}

function mix(mixer) {
  const volume = typedVolume(mixer.querySelector("input").value);
  const known = typeof volume === "number";
  mixer.querySelector("[role=alert]").textContent = known ? "" : volume;
  for (const cell of mixer.querySelectorAll("[data-fraction]")) {
    cell.textContent = known ? amount(volume * cell.dataset.fraction) : "–";
  }
}

// Going back to a page can put a typed volume into the box again, with no input event.
for (const event of ["input", "pageshow", "beforeprint"]) {
  addEventListener(event, () => document.querySelectorAll(".mixer").forEach(mix));
}
addEventListener("beforeprint", () => fitTables(document, PAPER_PX));
for (const event of ["resize", "afterprint"]) addEventListener(event, () => fitTables(document));
fitTables(document);
Promise.all([...document.querySelectorAll("figure")].map(draw)).then(() => (document.body.dataset.drawn = ""));
