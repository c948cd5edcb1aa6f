// Ask the server for frame after frame of a live flight, and send it the user's orders.
// The flight keeps every setting, so this page shows only what the last frame said.
"use strict";

const IN_CONTROL = {
  mission: ["The mission is in control. Any command takes over.", "plain"],
  you: ["You are in control.", "good"],
  failsafe: ["A failsafe is in control. Any command takes over.", "bad"],
};
/** For each direction, the keys for one step up and one step down, and how they are written. */
const KEYS = {
  forward: ["ArrowUp", "ArrowDown", "↑ ↓"],
  right: ["ArrowRight", "ArrowLeft", "→ ←"],
  up: ["w", "s", "W S"],
  turn: ["d", "a", "D A"],
};
/** In milliseconds: the time between frames while the flight stands still, and between readings. */
const IDLE = 200, READING = 100;

/** Returns a function that calls `show` only when its value has changed. */
function onChange(show) {
  let last;
  return (value) => last !== (last = JSON.stringify(value)) && show(value);
}

/** Returns the row of a dial, and a function that shows a value in SI. */
function buildDial(name, { label, unit, factor, low, high, step, follows }, send) {
  const digits = clamp(1 - Math.floor(Math.log10(step * factor)), 0, 12);
  const slider = element("input", { type: "range", step: "any", ariaLabel: label });
  const box = element("input", { type: "number", step: "any", name, ariaLabel: `${label} in ${unit}` });
  const note = element("output", { role: "status" });
  let typing = false, sliding = false, waiting = 0;
  const order = async (kind, value) => {
    waiting++;
    note.value = await send({ [kind]: name, value });
    waiting--;
  };
  const nudge = (steps, sign, word) =>
    element("button", { ariaLabel: `${word} ${label}`, onclick: () => order("nudge", steps) }, sign);
  const byArrows = (event) => {
    const steps = { ArrowUp: 1, ArrowDown: -1, ...(event.target === slider && { ArrowRight: 1, ArrowLeft: -1 }) }[event.key];
    if (steps) (event.preventDefault(), order("nudge", steps), (typing = false));
  };
  const commit = () => typing && ((typing = false), order("set", box.valueAsNumber / factor));

  slider.oninput = () => ([sliding, box.value] = [true, Number(slider.valueAsNumber.toFixed(digits))]);
  slider.onchange = () => order("set", Number(slider.valueAsNumber.toFixed(digits)) / factor);
  slider.onpointerdown = () => (sliding = true);
  slider.onpointerup = slider.onpointercancel = slider.onblur = slider.onkeyup = () => setTimeout(() => (sliding = false));
  slider.onkeydown = byArrows;
  // A box stands still while it has the focus, so that a value can be typed over it.
  box.oninput = () => (typing = true);
  box.onblur = commit;
  box.onkeydown = (event) => {
    if (event.key === "Escape") typing = false;
    if (["Enter", "Escape"].includes(event.key)) box.blur();
    if (["ArrowUp", "ArrowDown"].includes(event.key)) (byArrows(event), box.blur());
  };

  const cells = [element("span", {}, label), nudge(-1, "−", "Lower"), slider, nudge(1, "+", "Raise"), box, element("span", {}, unit)];
  const show = (value) => {
    if (sliding || waiting) return;
    const ends = follows ? [value + low, value + high] : [Math.min(low, value), Math.max(high, value)];
    Object.assign(slider, { min: ends[0] * factor, max: ends[1] * factor, value: value * factor });
    if (box !== document.activeElement) box.value = Number((value * factor).toFixed(digits + 1));
  };
  return [element("div", { className: label.length > 13 ? "dial long" : "dial" }, ...cells, note), show];
}

function buildDials(dials, send) {
  const [list] = byIds("dials"), shows = {};
  let heading;
  for (const [name, dial] of Object.entries(dials)) {
    if (heading !== (heading = dial.group) && heading !== dial.label) list.append(element("h3", {}, heading));
    const [row, show] = buildDial(name, dial, send);
    list.append(row);
    shows[name] = show;
  }
  return (values) => Object.entries(values).forEach(([name, value]) => shows[name](value));
}

/** The buttons of the vehicle's actions, and the keyboard. `tell` sends an order and shows its answer. */
function buildCommands({ actions, keys }, tell) {
  const [bar, help, play] = byIds("actions keys play"), bound = { " ": () => play.click() };
  const explain = (key, text) => help.append(element("p", {}, element("kbd", {}, key), text));
  for (const [direction, text] of Object.entries(keys)) {
    const [more, less, written] = KEYS[direction];
    bound[more] = (steps) => tell({ push: direction, value: steps });
    bound[less] = (steps) => tell({ push: direction, value: -steps });
    explain(written, text);
  }
  for (const action of actions) {
    const onclick = () => tell({ do: action });
    bar.append(element("button", { onclick }, action));
    bound[action[0].toLowerCase()] = onclick;
  }
  if (actions.length) explain(actions.map((action) => action[0]).join(" "), actions.join(", ").toLowerCase());
  explain("Shift", "five steps at once");
  explain("Space", "pause");
  addEventListener("keydown", (event) => {
    const { key, target } = event, act = bound[key.length > 1 ? key : key.toLowerCase()];
    const theirs = target.matches(key === " " ? "input, select, button:focus-visible" : "[type=number], select");
    if (!act || theirs || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(event.shiftKey ? 5 : 1);
  });
  // After a click, the keys belong to the flight again.
  addEventListener("click", ({ detail, target }) => detail && target.matches("button") && target.blur());
}

/** Returns a function that shows the text of a frame. */
function buildReadings() {
  const [figures, events, control, ending, play, speed, clock] = byIds("figures events control ending play speed clock");
  const figure = ([label, value, className]) => element("div", { className }, element("dt", {}, label), element("dd", {}, value));
  const event = ([time, text, className]) => element("li", { className }, element("time", {}, `${time.toFixed(1)} s`), text);
  const shows = {
    figures: (list) => figures.replaceChildren(...list.map(figure)),
    events: (list) => events.replaceChildren(...list.map(event).reverse()),
    control: (who) => ([control.textContent, control.className] = IN_CONTROL[who]),
    ending: ([title, className, ...sentences]) => {
      Object.assign(ending, { className, hidden: !title });
      ending.replaceChildren(element("h3", {}, title), ...sentences.map((text) => element("p", {}, text)));
    },
    paused: (paused) => (play.textContent = paused ? "Play" : "Pause"),
    speed: (value) => (speed.value = value),
    time: (time) => (clock.value = `${time.toFixed(2)} s`),
  };
  const watched = Object.entries(shows).map(([name, show]) => [name, onChange(show)]);
  return (frame) => watched.forEach(([name, show]) => name in frame && show(frame[name]));
}

async function startLive() {
  const setup = embedded("script.live"), badge = document.querySelector(".badge");
  const [play, restart, speed, save, answer] = byIds("play restart speed save answer");
  let queue = [], wake = () => {}, trail = [], trailNumber = 0, readAt = 0, frame;
  /** Resolves to the flight's answer. */
  const send = (order) => new Promise((answered) => (queue.push({ order, answered }), wake()));
  const tell = async (order) => (answer.value = await send(order));

  const draw = () => frame && scene.draw({ ...frame, flown: [...trail, frame.place], wanted: [] });
  const scene = new Scene(setup.model, () => requestAnimationFrame(draw));
  const showDials = buildDials(setup.dials, send), read = buildReadings();
  buildCommands(setup, tell);
  offerSpeeds(speed, 1);
  speed.onchange = () => (send({ speed: Number(speed.value) }), speed.blur());
  play.onclick = () => send({ pause: !(queue.findLast(({ order }) => "pause" in order)?.order.pause ?? frame?.paused) });
  restart.onclick = () => (send({ restart: true }), document.querySelectorAll("#panel output").forEach((note) => (note.value = "")));
  save.onclick = () => ((answer.value = "Saving…"), tell({ save: true }));

  for (;;) {
    const sent = queue.splice(0, 50);
    const { phase, remark } = strobe(frame?.hertz, frame?.speed, performance.now());
    const body = JSON.stringify({ token: setup.token, orders: sent.map(({ order }) => order), trail: [trailNumber, trail.length], phase });
    const request = fetch("frame", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const next = await request.then((reply) => reply.json()).catch(() => null);
    if (!next) break;
    frame = { ...next, remark: [next.hertz && remark, next.remark].filter(Boolean).join(" · ") };
    await Promise.all(sent.map(({ answered }, i) => answered(frame.answers[i])));
    [trail, trailNumber] = [[...trail.slice(0, frame.trail.kept), ...frame.trail.points], frame.trail.number];
    const still = frame.paused || frame.ending.length > 0;
    if (still || sent.length || performance.now() > readAt + READING) {
      readAt = performance.now();
      badge.textContent = frame.ending.length ? "ended" : frame.paused ? "paused" : "live";
      read(frame);
      showDials(frame.dials);
    }
    draw();
    // With nothing to draw, the readings need no more frames than they show.
    const delay = still ? IDLE : scene.world ? 0 : READING;
    if (delay && !queue.length) await new Promise((done) => setTimeout((wake = done), delay));
    await new Promise(requestAnimationFrame);
  }
  read({ ending: ["The view has stopped", "bad", "To fly again, run twinlift view, and open the address that it prints."] });
  badge.textContent = "stopped";
  document.body.classList.add("stopped");
  for (const control of document.querySelectorAll("#panel :is(input, button), .bar > *")) control.disabled = true;
}

startLive();
