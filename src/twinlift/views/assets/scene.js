// Draw a vehicle over the ground. A plain canvas, painted far to near, works without a GPU.
"use strict";

const FLOWN = "#1f6fb5", WANTED = "#1a9876", FORCE = "#d9480f", GROUND = "#8494a5";
const TO_LIGHT = [0.37, 0.26, -0.89];
const GRID_LINES = 24;

class Scene {
  /** `changed` is called when the user has moved the camera. */
  constructor(model, changed) {
    this.model = model;
    this.canvas = document.querySelector(".stage canvas");
    this.pen = this.canvas.getContext("2d");
    this.view = { bearing: 0.62, elevation: 0.42, zoom: 1 };
    this.faces = model.solids.flatMap(({ corners, counts, color, ...solid }) => {
      const points = rowsOf(unpacked(corners), 3);
      const rgb = [1, 3, 5].map((i) => parseInt(color.slice(i, i + 2), 16));
      return counts.map((count) => ({ ...solid, rgb, points: points.splice(0, count) }));
    });
    this.canvas.onpointerdown = (event) => this.canvas.setPointerCapture(event.pointerId);
    this.canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      this.view.bearing += movementX / 160;
      this.view.elevation = clamp(this.view.elevation + movementY / 160, -0.3, 1.55);
      changed();
    };
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      this.view.zoom = clamp(this.view.zoom * 1.12 ** Math.sign(event.deltaY), 0.3, 300);
      changed();
    };
    new ResizeObserver(changed).observe(this.canvas);
  }

  /**
   * `place` and `limbs` pose the vehicle. `flown` and `wanted` are paths, and `goal` a point.
   * The camera follows, unless it is to take in a ball, `overview`, given by centre and radius.
   */
  draw({ place, limbs, flown, wanted, goal, overview, remark }) {
    const { size, center, links } = this.model;
    const distance = 2.2 * this.view.zoom * Math.max(size, 2 * (overview?.radius ?? 0));
    const magnified = overview ? Math.max(1, Math.round(distance / size / 14)) : 1;
    const root = frameOf(place, magnified);
    this.begin(overview?.center ?? add(root[3], [0, 0, center[2] - 0.08 * size]), distance);

    const vectors = rowsOf(limbs, 3);
    const frames = rowsOf(vectors.slice(0, 4 * links), 4).map((frame) => within(root, frame));
    const faces = this.faces.map((face) => ({
      ...face,
      points: face.points.map((point) => placed(frames[face.link], point)),
    }));
    const spacing = this.ground(root[3], faces);
    this.line(wanted, WANTED, 1.5, [6, 4]);
    this.line(flown, FLOWN, 2);
    if (goal) this.ring(goal);
    this.solids(faces);
    for (const [start, force] of rowsOf(vectors.slice(4 * links), 2)) {
      const reach = size / 3 / Math.max(this.model.force, length(force) / 3);
      this.arrow(placed(root, start), placed(root, add(start, force, reach)), FORCE);
    }
    this.compass();
    const remarks = [`grid ${spacing} m`, magnified > 1 && `vehicle drawn ${magnified}× its size`];
    this.key(wanted.length > 0 || goal, [...remarks, remark].filter(Boolean).join(" · "));
  }

  begin(target, distance) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.lineJoin = "round";
    this.camera = new Camera(target, distance, this.view.bearing, this.view.elevation, width, height);
  }

  line(points, color, width, dashes = []) {
    Object.assign(this.pen, { strokeStyle: color, lineWidth: width });
    this.pen.setLineDash(dashes);
    this.pen.stroke(this.camera.path(points));
    this.pen.setLineDash([]);
  }

  /** A grid that fades into the distance, with the vehicle's shadow. Returns its spacing. */
  ground(position, faces) {
    const { pen, camera } = this;
    const range = Math.max(Math.abs(camera.eye[2]), camera.distance / 2);
    const spacing = Number(`1e${Math.round(Math.log10(range / 2))}`);
    const step = spacing * Math.max(1, Math.round(range / spacing / 3));
    const [north, east] = camera.target.map((x) => step * Math.round(x / step));
    for (let i = -GRID_LINES; i <= GRID_LINES; i++) {
      for (let j = -GRID_LINES; j < GRID_LINES; j += 4) {
        pen.globalAlpha = 0.45 * Math.max(0, 1 - Math.hypot(i, j + 2) / GRID_LINES) ** 1.5;
        this.line([j, j + 4].map((k) => [north + i * step, east + k * step, 0]), GROUND, 1);
        this.line([j, j + 4].map((k) => [north + k * step, east + i * step, 0]), GROUND, 1);
      }
    }
    pen.globalAlpha = 1;
    pen.fillStyle = "#e3e8ed";
    for (const { points } of faces) pen.fill(camera.path(points.map(([n, e]) => [n, e, 0])));
    const post = [position, [position[0], position[1], 0]];
    if (this.model.onStand) this.line(post, GROUND, (camera.focal * this.model.size) / 30 / camera.distance);
    else this.line(post, GROUND, 1, [2, 4]);
    return Number(step.toPrecision(3));
  }

  solids(faces) {
    const { pen, camera } = this;
    for (const face of faces) {
      face.middle = times(face.points.reduce((sum, point) => add(sum, point)), 1 / face.points.length);
      face.depth = camera.depth(face.middle);
    }
    pen.lineWidth = 0.7;
    for (const { points, middle, rgb, opacity } of faces.sort((a, b) => b.depth - a.depth)) {
      const spokes = points.map((point) => add(point, middle, -1));
      const normal = spokes.reduce((sum, s, i) => add(sum, cross(spokes.at(i - 1), s)), [0, 0, 0]);
      const facing = Math.sign(dot(normal, add(camera.eye, middle, -1))) / (length(normal) || 1);
      const light = 0.76 + 0.24 * facing * dot(normal, TO_LIGHT);
      const shade = rgb.map((part) => Math.round(part * light));
      const path = camera.path([...points, points[0]]);
      pen.fillStyle = `rgba(${shade},${opacity})`;
      pen.strokeStyle = `rgb(${shade})`;
      pen.fill(path);
      pen.stroke(path);
    }
  }

  arrow(from, to, color) {
    const { pen, camera } = this;
    if (Math.min(camera.depth(from), camera.depth(to)) < camera.near) return;
    const [[x0, y0], [x1, y1]] = [camera.project(from), camera.project(to)];
    const reach = Math.hypot(x1 - x0, y1 - y0), head = Math.min(11, reach / 2);
    pen.save();
    pen.translate(x0, y0);
    pen.rotate(Math.atan2(y1 - y0, x1 - x0));
    pen.fillStyle = color;
    pen.fillRect(0, -1.2, reach - head, 2.4);
    pen.fill(new Path2D(`M${reach},0 l${-head},${0.42 * head} v${-0.84 * head} z`));
    pen.restore();
  }

  ring(point) {
    if (this.camera.depth(point) < this.camera.near) return;
    Object.assign(this.pen, { strokeStyle: WANTED, lineWidth: 2 });
    this.pen.beginPath();
    this.pen.arc(...this.camera.project(point), 5, 0, 2 * Math.PI);
    this.pen.stroke();
  }

  compass() {
    const { pen, camera } = this;
    const [x, y] = [44, 2 * camera.middle[1] - 36];
    Object.assign(pen, { strokeStyle: GROUND, fillStyle: GROUND, lineWidth: 1.2 });
    Object.assign(pen, { font: "600 11px sans-serif", textAlign: "center", textBaseline: "middle" });
    ["N", "E"].forEach((letter, axis) => {
      const [across, down] = [camera.right[axis], camera.down[axis]];
      const beyond = 22 + 9 / Math.max(0.1, Math.hypot(across, down));
      pen.stroke(new Path2D(`M${x},${y} l${22 * across},${22 * down}`));
      pen.fillText(letter, x + beyond * across, y + beyond * down);
    });
  }

  key(hasWanted, remarks) {
    const entry = (color, mark, text) => `<b style="color:${color}">${mark}</b>${text}`;
    const entries = [
      this.model.onStand ? "" : entry(FLOWN, "━", "flown"),
      hasWanted ? entry(WANTED, "╍", "wanted") : "",
      entry(FORCE, "→", "force"),
    ];
    document.querySelector(".stage .key").innerHTML = `${entries.join("")}<br>${remarks}`;
  }
}

/** Fill the menu of playback speeds, and choose the one nearest to `wish`. */
function offerSpeeds(menu, wish) {
  const speeds = [0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30];
  const miss = (speed) => Math.abs(Math.log(speed / wish));
  menu.append(...speeds.map((speed) => new Option(`${speed}×`, speed)));
  menu.value = speeds.reduce((best, speed) => (miss(speed) < miss(best) ? speed : best));
}
