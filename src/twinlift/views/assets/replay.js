// Play a recorded flight. It announces its time as `replay-time`, and obeys `replay-seek`.
"use strict";

/** The last index at which rising values have not passed `x`. */
function indexAt(values, x) {
  let [low, high] = [0, values.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] <= x) low = middle;
    else high = middle;
  }
  return low;
}

/** A function that interpolates a table with one row for each of the rising values `at`. */
function curve(at, table) {
  const numbers = unpacked(table), rows = rowsOf(numbers, numbers.length / at.length);
  const value = (x) => {
    const i = indexAt(at, x), j = Math.min(i + 1, at.length - 1);
    const share = clamp((x - at[i]) / (at[j] - at[i]) || 0, 0, 1);
    return Array.from(rows[i], (number, k) => number + share * (rows[j][k] - number));
  };
  return Object.assign(value, { rows });
}

function ballAround(points) {
  const ends = [Math.min, Math.max].map((pick) => [0, 1, 2].map((k) => pick(...points.map((p) => p[k]))));
  return { center: times(add(...ends), 0.5), radius: length(add(...ends, -1)) / 2 };
}

function startReplay() {
  const data = embedded("script.replay"), stamps = unpacked(data.time), end = stamps.at(-1);
  const [place, cycles] = [curve(stamps, data.place), curve(stamps, data.cycles)];
  const wanted = data.wanted && curve(stamps, data.wanted);
  const limbs = curve(unpacked(data.at), data.limbs);
  const ball = ballAround([...place.rows, ...(wanted?.rows ?? [])]);
  const [play, seek, clock, speed, camera] = byIds("play seek clock speed camera");
  let time = stamps[0], playing = false, stale = true, before;
  const scene = new Scene(data.model, () => (stale = true));

  // Under the strobe, a frame shows the nearby moment at which the wings had its phase.
  function flapping(now) {
    const [count] = cycles(time), i = Math.min(indexAt(stamps, time), stamps.length - 2);
    const hertz = (cycles.rows[i + 1][0] - cycles.rows[i][0]) / (stamps[i + 1] - stamps[i]);
    const { phase = count % 1, remark } = strobe(hertz, playing * speed.value, now);
    return { moment: time + ((phase - (count % 1)) / hertz || 0), at: indexAt(data.beats, count) + phase, remark };
  }

  function draw(now) {
    const { moment, at, remark } = data.beats.length ? flapping(now) : { moment: time, at: time };
    const here = place(moment);
    scene.draw({
      place: here,
      limbs: limbs(at),
      flown: [...place.rows.slice(0, indexAt(stamps, moment) + 1), here],
      wanted: wanted?.rows ?? [],
      goal: wanted?.(moment),
      overview: camera.value === "path" ? ball : null,
      remark,
    });
    seek.value = time;
    clock.value = `${time.toFixed(end < 10 ? 3 : 2)} s`;
    play.textContent = playing ? "Pause" : "Play";
    dispatchEvent(new CustomEvent("replay-time", { detail: time }));
  }

  function tick(now) {
    if (playing) time = Math.min(end, time + (speed.value * Math.min(now - (before ?? now), 200)) / 1000);
    if (playing || stale) {
      playing &&= time < end;
      draw(now);
    }
    [before, stale] = [now, false];
    requestAnimationFrame(tick);
  }

  const goTo = (moment) => ([time, playing, stale] = [clamp(moment, stamps[0], end), false, true]);
  Object.assign(seek, { min: stamps[0], max: end, oninput: () => goTo(Number(seek.value)) });
  addEventListener("replay-seek", ({ detail }) => goTo(detail));
  camera.onchange = () => ([scene.view.zoom, stale] = [1, true]);
  play.onclick = () => {
    if (time >= end) time = stamps[0];
    [playing, stale] = [!playing, true];
  };
  // A flight of a second is slowed, and one of an hour hurried.
  offerSpeeds(speed, end < 5 ? end / 15 : Math.max(1, end / 120));
  playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  requestAnimationFrame(tick);
}

startReplay();
