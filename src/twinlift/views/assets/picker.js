// Plot any logged signal, above the report's own plots.
"use strict";

const MOST_PICKED = 12;
const CHOSEN = "insertReplacementText";

addEventListener("plots-drawn", () => {
  const form = document.querySelector(".picker"), box = form.querySelector("input");
  const { signals, blank, styles, colors } = embedded("script.signals");
  const byName = new Map(signals.map((signal) => [signal.name, signal]));
  for (const { name, unit } of signals) appended(form.querySelector("datalist"), "option", { value: name, label: unit });

  // Plotly reads tags in any text.
  const plain = (text) => text.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);

  /** The signal of this name, or else those that are known by a name that fits this pattern of stars. */
  function matching(pattern) {
    if (byName.has(pattern)) return [byName.get(pattern)];
    const parts = pattern.split("*").map((part) => part.replace(/[^\w]/g, "\\$&"));
    const test = new RegExp(`^${parts.join(".*")}$`);
    return signals.filter(({ knownAs }) => knownAs.some((name) => test.test(name)));
  }

  function figureOf(title, picked) {
    const { unit } = picked[0], layout = structuredClone(blank), notes = new Set();
    const data = picked.flatMap((signal, index) => {
      const color = colors[index % colors.length];
      const trace = ({ name, x, y, factor }, kind) => ({
        ...styles[kind],
        line: { ...styles[kind].line, color },
        name: plain(name),
        legendgroup: signal.name,
        x: unpacked(x),
        y: unpacked(y).map((value) => (value * picked[0].factor) / factor),
      });
      layout.meta.legend.splice(index, 0, { name: signal.name, color, shape: "line", group: signal.name });
      signal.beside.forEach(({ kind, role }) => notes.add(`${kind}: ${role}`));
      return [trace(signal, "line"), ...signal.beside.map(({ name, kind }) => trace(byName.get(name), kind))];
    });
    if (picked.length === 1 && picked[0].name === title) layout.meta.legend.shift();
    Object.assign(layout.meta, { title, unit, note: [...notes].join("; ") });
    layout.annotations[0].text = `<b>${plain(title)}</b>`;
    layout.yaxis.title.text = plain(unit ? `${title} (${unit})` : title);
    return { data, layout };
  }

  async function plot(title, picked) {
    const figure = element("figure");
    figure.dataset.name = title;
    form.after(figure);
    form.parentNode.timeline.add(await drawFigure(figure, figureOf(title, picked)));
    const onclick = () => {
      Plotly.purge(figure.querySelector(".js-plotly-plot"));
      figure.remove();
    };
    appended(figure.querySelector(".tools"), "button", { className: "link", textContent: "Remove", onclick });
  }

  function pick() {
    const title = box.value.trim();
    if (!title) return;
    const patterns = byName.has(title) ? [title] : title.split(",").map((part) => part.trim()).filter(Boolean);
    const unknown = patterns.find((pattern) => !matching(pattern).length);
    const picked = [...new Set(patterns.flatMap(matching))];
    let refusal = unknown ? `No signal is named '${unknown}'.` : "";
    if (picked.length > MOST_PICKED) refusal ||= `That names ${picked.length} signals. Plot at most ${MOST_PICKED} at once.`;
    form.querySelector("output").value = refusal;
    if (refusal) return;
    for (const kind of new Set(picked.map((signal) => signal.kind)))
      plot(title, picked.filter((signal) => signal.kind === kind));
    box.value = "";
  }

  // Not a form, since a notebook's sandbox forbids submitting one.
  form.querySelector(".add").onclick = pick;
  box.addEventListener("keydown", ({ key }) => key === "Enter" && pick());
  // A choice from the list needs no Enter.
  box.addEventListener("input", (event) => (event.inputType ?? CHOSEN) === CHOSEN && pick());
});
