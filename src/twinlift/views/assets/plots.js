// Draw each figure. Those of a timeline zoom together, show the replay's time, and set it on a click.
"use strict";

async function drawFigure(figure) {
  const { data, layout } = embedded("script.figure", figure);
  const plot = figure.appendChild(document.createElement("div"));
  const saveAsSvg = {
    name: "Save as SVG",
    icon: Plotly.Icons.disk,
    click: () => Plotly.downloadImage(plot, { format: "svg", filename: figure.dataset.name }),
  };
  if (figure.closest(".timeline")) layout.hovermode = "x";
  return Plotly.newPlot(plot, data, layout, {
    responsive: true,
    displaylogo: false,
    showTips: false,
    modeBarButtons: [[saveAsSvg, "zoom2d", "pan2d", "autoScale2d"]],
  });
}

function zoomTogether(plots) {
  const ranges = plots.map((plot) => plot.layout.xaxis.range);
  const whole = [Math.min(...ranges.map((r) => r[0])), Math.max(...ranges.map((r) => r[1]))];
  // Unlike `relayout`, `update` does not raise the event that brought us here.
  const show = (range) => plots.forEach((p) => Plotly.update(p, {}, { "xaxis.range": [...range] }));
  if (ranges.some((range) => String(range) !== String(whole))) show(whole);
  for (const plot of plots) {
    plot.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) show(whole);
      else if (Object.keys(change).some((key) => key.startsWith("xaxis.range")))
        show(plot.layout.xaxis.range);
    });
  }
}

function followReplay(plot) {
  const cursor = plot.parentNode.appendChild(document.createElement("div"));
  const { l, r, t, b } = plot.layout.margin;
  cursor.className = "cursor";
  cursor.hidden = true;
  Object.assign(cursor.style, { top: `${t}px`, bottom: `${b}px` });
  addEventListener("replay-time", ({ detail: time }) => {
    const [start, end] = plot.layout.xaxis.range;
    const share = (time - start) / (end - start);
    cursor.hidden = !(share >= 0 && share <= 1);
    cursor.style.left = `calc(${l}px + ${share} * (100% - ${l + r}px))`;
  });
  plot.on("plotly_click", ({ points }) =>
    dispatchEvent(new CustomEvent("replay-seek", { detail: points[0].x })),
  );
}

addEventListener("DOMContentLoaded", async () => {
  await Promise.all([...document.querySelectorAll("figure")].map(drawFigure));
  for (const timeline of document.querySelectorAll(".timeline")) {
    const plots = [...timeline.querySelectorAll(".js-plotly-plot")];
    zoomTogether(plots);
    plots.forEach(followReplay);
  }
  document.body.classList.add("drawn");
});
