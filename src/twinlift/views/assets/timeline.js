// Plots against time zoom together, mark the events and the replay's time, and set it on a click.
"use strict";

const DOUBLE_CLICK_MS = 350;
const ZOOM_STEP = 3;

const seekReplay = (time) => dispatchEvent(new CustomEvent("replay-seek", { detail: time }));

/** The y axis that fits the visible lines between two times, or null if there are none. */
function fittedRange(traces, [start, end]) {
  let [low, high] = [Infinity, -Infinity];
  const take = (value) => {
    if (value < low) low = value;
    if (value > high) high = value;
  };
  for (const { x, y } of traces.filter((trace) => trace.visible !== false)) {
    x.forEach((time, i) => {
      if (time >= start && time <= end) take(y[i]);
      for (const edge of [start, end])
        if (time < edge && x[i + 1] > edge) take(y[i] + ((y[i + 1] - y[i]) * (edge - time)) / (x[i + 1] - time));
    });
  }
  // Single precision cannot fill an axis that is much shorter than this.
  const margin = Math.max(0.06 * (high - low), 1e-5 * Math.abs(high)) || 1;
  return low <= high ? [low - margin, high + margin] : null;
}

class Timeline {
  constructor(element) {
    this.element = element;
    const spans = this.plots.map((plot) => plot.layout.xaxis.range);
    this.whole = [Math.min(...spans.map((s) => s[0])), Math.max(...spans.map((s) => s[1]))];
    this.range = this.whole;
    this.plots.forEach((plot) => this.add(plot));
    element.addEventListener("traces-changed", ({ target }) => this.fit(target));
    addEventListener("replay-time", ({ detail }) => {
      this.time = detail;
      for (const cursor of element.querySelectorAll(".cursor")) this.place(cursor, detail);
    });
    // A replay that is paused tells its time only once, perhaps before the plots are drawn.
    const seek = document.getElementById("seek");
    if (seek) dispatchEvent(new CustomEvent("replay-time", { detail: Number(seek.value) }));
  }

  get plots() {
    return [...this.element.querySelectorAll(".js-plotly-plot")];
  }

  add(plot) {
    const axes = plot.parentNode, { t, b } = plot.layout.margin;
    const cursor = appended(axes, "div", { className: "cursor" });
    Object.assign(cursor.style, { top: `${t}px`, bottom: `${b}px` });
    for (const { time, text, tone } of plot.layout.meta.events)
      appended(axes, "button", { className: `mark ${tone}`, title: text, tabIndex: -1 }).dataset.time = time;

    plot.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) this.show(plot.layout.xaxis.range);
    });
    let pressed, waiting;
    axes.addEventListener("pointerdown", (event) => (pressed = this.timeAt(plot, event.clientX)), true);
    // The first click of a double-click must not move the replay.
    plot.on("plotly_click", () => {
      clearTimeout(waiting);
      waiting = setTimeout(seekReplay, DOUBLE_CLICK_MS, pressed);
    });
    plot.on("plotly_doubleclick", () => {
      // Plotly may still report the second click, after this.
      setTimeout(() => clearTimeout(waiting));
      this.show(this.whole);
    });
    if (String(plot.layout.xaxis.range) !== String(this.range)) this.fit(plot);
    this.mark(plot);
  }

  timeAt(plot, clientX) {
    const { left, width } = plot.getBoundingClientRect(), { l, r } = PLOT_MARGIN, [start, end] = this.range;
    return start + ((clientX - left - l) / (width - l - r)) * (end - start);
  }

  place(element, time) {
    const { l, r } = PLOT_MARGIN, [start, end] = this.range, share = (time - start) / (end - start);
    element.hidden = !(share >= 0 && share <= 1);
    element.style.left = `calc(${l}px + ${share} * (100% - ${l + r}px))`;
  }

  mark(plot) {
    this.place(plot.parentNode.querySelector(".cursor"), this.time);
    for (const mark of plot.parentNode.querySelectorAll(".mark")) this.place(mark, Number(mark.dataset.time));
  }

  /** The whole flight is shown with its limits. A part of it fills the axes. */
  fit(plot) {
    const ends = plot.layout.xaxis.type === "log" ? this.range.map((end) => 10 ** end) : this.range;
    const fitted = this.range !== this.whole && fittedRange(plot.data, ends);
    const y = fitted ? { "yaxis.range": fitted, "yaxis.autorange": false } : { "yaxis.autorange": true };
    // Unlike `relayout`, `update` does not raise the event that brought us here.
    Plotly.update(plot, {}, { "xaxis.range": [...this.range], ...y });
  }

  show(range) {
    this.range = range[0] <= this.whole[0] && range[1] >= this.whole[1] ? this.whole : [...range];
    for (const plot of this.plots) {
      this.fit(plot);
      this.mark(plot);
    }
  }

  /** Zoom about the replay's time or, with no replay, about the middle. */
  zoom(factor) {
    const [start, end] = this.range, half = (end - start) / factor / 2;
    const middle = clamp(this.time ?? (start + end) / 2, this.whole[0] + half, this.whole[1] - half);
    this.show(2 * half < this.whole[1] - this.whole[0] ? [middle - half, middle + half] : this.whole);
  }
}

addEventListener("plots-drawn", () => {
  for (const element of document.querySelectorAll(".timeline")) element.timeline = new Timeline(element);
});

addEventListener("click", ({ target }) => {
  const { time, zoom } = target.closest?.("button")?.dataset ?? {};
  if (time) seekReplay(Number(time));
  if (time && target.closest(".events")) document.querySelector(".stage").scrollIntoView({ block: "nearest" });
  if (zoom) target.closest(".timeline")?.timeline.zoom(ZOOM_STEP ** Number(zoom));
});

addEventListener("replay-time", ({ detail: time }) => {
  const strip = document.querySelector(".strip");
  if (strip) strip.querySelector(".cursor").style.left = `${(100 * time) / strip.dataset.end}%`;
});
