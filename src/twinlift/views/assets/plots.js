// Draw each figure. Python lays a figure out for saving. On the page, its title and legend become a
// caption that wraps, so that the axes take the whole width of any screen.
"use strict";

const PLOT_MARGIN = { l: 56, r: 12, t: 12, b: 24, autoexpand: true };
const AXIS_TITLE_HEIGHT = 20;
const ON_TOUCH_SCREEN = matchMedia("(pointer: coarse), (max-width: 600px)").matches;

const appended = (parent, tag, properties) => parent.appendChild(element(tag, properties));

const withArrays = (trace) =>
  Object.fromEntries(Object.entries(trace).map(([key, v]) => [key, v?.bdata === undefined ? v : unpacked(v)]));

function screenLayout(saved, { onTime, namesX }) {
  const layout = structuredClone(saved), { meta, xaxis, yaxis } = layout;
  const margin = { ...PLOT_MARGIN, autoexpand: !onTime, b: PLOT_MARGIN.b + namesX * AXIS_TITLE_HEIGHT };
  if (!namesX) xaxis.title.text = "";
  xaxis.automargin = yaxis.automargin = !onTime;
  // A column of plots has one narrow margin, so the unit is in the caption.
  if (onTime) Object.assign(yaxis, { title: { text: "" }, exponentformat: "e" });
  yaxis.fixedrange = onTime || ON_TOUCH_SCREEN;
  xaxis.fixedrange = ON_TOUCH_SCREEN;
  return Object.assign(layout, {
    margin,
    height: meta.height + margin.t + margin.b,
    annotations: [],
    showlegend: false,
    hovermode: onTime ? "x" : "closest",
    hoverdistance: onTime ? -1 : 20,
    // A swipe must scroll the page.
    dragmode: ON_TOUCH_SCREEN ? false : "zoom",
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
  });
}

function writeCaption(caption, plot, { meta }, onTime) {
  appended(caption, "b", { textContent: onTime && meta.unit ? `${meta.title} (${meta.unit})` : meta.title });
  for (const { name, color, shape, group } of meta.legend) {
    const entry = appended(caption, group ? "button" : "span", { className: "entry" });
    appended(entry, "i", { className: `swatch ${shape}` }).style.background = color;
    entry.append(name);
    if (!group) continue;
    entry.title = "Hide or show";
    entry.onclick = async () => {
      const visible = entry.getAttribute("aria-pressed") === "false";
      const traces = plot.data.flatMap((trace, index) => (trace.legendgroup === group ? [index] : []));
      entry.setAttribute("aria-pressed", visible);
      await Plotly.restyle(plot, { visible }, traces);
      plot.dispatchEvent(new Event("traces-changed", { bubbles: true }));
    };
  }
  appended(caption, "small", { textContent: meta.note });
}

function saveAsSvg(figure, plot, saved) {
  const layout = structuredClone(saved.layout);
  for (const axis of ["xaxis", "yaxis"]) layout[axis].range = [...plot.layout[axis].range];
  layout.margin.autoexpand = true;
  const data = saved.data.filter((_, index) => plot.data[index].visible !== false);
  const options = { format: "svg", filename: figure.dataset.name, width: 900, height: layout.height + 80 };
  Plotly.downloadImage({ data, layout }, options);
}

/** A point of a sweep stands for one run. A click on it gives the command that flies it again. */
function nameRuns(figure, plot, [before, after]) {
  const line = appended(figure, "p", { hidden: true });
  plot.on("plotly_click", ({ points: [{ customdata: run }] }) => {
    line.hidden = run == null;
    line.replaceChildren(`Run ${run}: `);
    appended(line, "code", { textContent: `${before}${run}${after}` });
  });
}

async function drawFigure(figure, saved = embedded("script.figure", figure)) {
  const onTime = figure.parentNode.matches(".timeline");
  const namesX = !figure.nextElementSibling || !onTime;
  const caption = appended(figure, "figcaption");
  const plot = appended(appended(figure, "div", { className: "axes" }), "div");
  writeCaption(caption, plot, saved.layout, onTime);
  const tools = appended(caption, "span", { className: "tools" });
  const onclick = () => saveAsSvg(figure, plot, saved);
  appended(tools, "button", { className: "link", textContent: "SVG", title: "Save as SVG", onclick });
  const data = structuredClone(saved.data).map(withArrays);
  for (const trace of data) if (trace.mode === "lines+markers") trace.mode = "lines";
  await Plotly.newPlot(plot, data, screenLayout(saved.layout, { onTime, namesX }), {
    responsive: true,
    displayModeBar: false,
    showTips: false,
    doubleClick: onTime ? false : "autosize",
  });
  const command = figure.closest("main").querySelector("script.command");
  if (command) nameRuns(figure, plot, JSON.parse(command.text));
  return plot;
}

/** Figures in a folded section are drawn when it opens. */
async function drawVisibleFigures() {
  const due = [...document.querySelectorAll("figure:not(:has(figcaption), details:not([open]) *)")];
  await Promise.all(due.map((figure) => drawFigure(figure)));
}

addEventListener("DOMContentLoaded", async () => {
  await drawVisibleFigures();
  document.addEventListener("toggle", drawVisibleFigures, true);
  dispatchEvent(new Event("plots-drawn"));
  document.body.classList.add("drawn");
});
