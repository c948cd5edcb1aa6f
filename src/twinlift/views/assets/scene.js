// The 3D view of a stage: its cameras, its key and its compass. `world.js` holds what is in it.
"use strict";

const FIELD_OF_VIEW = 38;
/** Where each camera starts. The bearing is that of the eye; for `chase`, from the vehicle's nose. */
const CAMERAS = {
  chase: { bearing: 2.5, elevation: 0.22, zoom: 1 },
  top: { bearing: Math.PI, elevation: Math.PI / 2, zoom: 2.5 },
  free: { bearing: 0.62, elevation: 0.3, zoom: 1 },
};

/** In hertz: how fast wings seem to beat, when their true pace is too quick for a screen. */
const STROBE = 0.8;

/**
 * Wings too quick for a screen are lit as by a stroboscope. For those, this gives the phase to show,
 * in turns, and a remark. `speed` is that of the playback, and `now` is in milliseconds.
 */
function strobe(hertz, speed, now) {
  if (!(hertz * speed > 3 * STROBE)) return {};
  return { phase: ((now / 1000) * STROBE) % 1, remark: `wings slowed ${Math.round(hertz / STROBE)}×` };
}

/** three.js, from the page itself. A page has no folder, so one file is told where the other is. */
function loadThree() {
  const { core, module } = embedded("script.three");
  const address = (text) => URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  const linked = module.replaceAll('"./three.core.min.js"', () => JSON.stringify(address(core)));
  return import(address(linked));
}

class Scene {
  /**
   * `changed` is called when the scene must be drawn again: once it has loaded, and when the user
   * has moved the camera. The stage's `data-scene` becomes "drawn", or "none" without WebGL.
   */
  constructor(model, changed) {
    Object.assign(this, { model, changed, canvas: document.querySelector(".stage canvas") });
    this.stage = this.canvas.closest(".stage");
    this.addOverlay();
    this.choose(model.onStand ? "free" : "chase");
    const context = this.canvas.getContext("webgl2", { antialias: true, preserveDrawingBuffer: true });
    if (!context) {
      this.stage.dataset.scene = "none";
      this.overlay.replaceChildren("This browser has no WebGL, so the vehicle is not drawn.");
      return;
    }
    this.watchPointer();
    loadThree().then((THREE) => {
      this.renderer = new THREE.WebGLRenderer({ canvas: this.canvas, context });
      this.renderer.debug.checkShaderErrors = false; // The check makes the first picture wait.
      this.camera = new THREE.PerspectiveCamera();
      this.world = new World(THREE, model);
      const redraw = () => this.redraw();
      new ResizeObserver(redraw).observe(this.canvas);
      matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
      this.canvas.addEventListener("webglcontextrestored", redraw);
    });
  }

  redraw() {
    this.shown = null;
    this.changed();
  }

  addOverlay() {
    const frame = element("div", { className: "viewport" });
    this.canvas.replaceWith(frame);
    frame.innerHTML = `<div class="overlay">
      <div class="cameras" role="group" aria-label="Camera">
        <button value="chase">Chase</button><button value="top">Top</button><button value="free">Free</button>
        <button data-zoom="0.7" aria-label="Zoom in">+</button><button data-zoom="1.43" aria-label="Zoom out">−</button>
      </div>
      <svg class="compass" viewBox="-32 -32 64 64" role="img" aria-label="North and the wind">
        <circle r="30"/><text>N</text><path d="M0,13 V-13 M-5,-6 L0,-13 L5,-6"/>
      </svg></div>`;
    frame.prepend(this.canvas);
    this.overlay = frame.lastChild;
    for (const button of this.overlay.querySelectorAll("button"))
      button.onclick = () => {
        if (button.value) this.choose(button.value);
        else this.zoomBy(Number(button.dataset.zoom));
        this.changed();
      };
  }

  choose(camera, view = CAMERAS[camera]) {
    this.view = { ...view, camera, pan: [0, 0, 0] };
    for (const button of this.overlay.querySelectorAll("button[value]"))
      button.setAttribute("aria-pressed", button.value === camera);
  }

  zoomBy(factor) {
    this.view.zoom = clamp(this.view.zoom * factor, 0.2, 3000);
  }

  watchPointer() {
    const { canvas } = this;
    let last;
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => canvas.setPointerCapture((last = event).pointerId);
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId) || !this.sight) return;
      const [across, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
      last = event;
      if (event.shiftKey || event.buttons > 1) {
        const { right, up, distance, pixel } = this.sight;
        this.view.pan = add(this.view.pan, add(times(right, -across), up, down), distance * pixel);
      } else {
        if (this.view.camera === "top") this.choose("free", this.view);
        this.view.bearing += across / 160;
        this.view.elevation = clamp(this.view.elevation + down / 160, -0.3, Math.PI / 2);
      }
      this.changed();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(1.12 ** Math.sign(event.deltaY));
      this.changed();
    };
  }

  /**
   * `place` and `limbs` pose the vehicle. `flown` and `wanted` are paths, and `goal` a point.
   * The camera follows, unless it is to take in a ball, `overview`, given by centre and radius.
   */
  draw({ place, limbs, flown, wanted, goal, overview, remark }) {
    if (!this.world || !this.canvas.clientHeight) return;
    // Without a graphics card a picture is costly, so the same one is not drawn twice.
    const state = JSON.stringify([place, limbs, flown.length, goal, overview, remark, this.view]);
    if (state === this.shown) return;
    this.shown = state;

    const sight = (this.sight = this.aim(place, overview));
    const magnified = Math.max(1, Math.round(sight.distance / this.model.size / 14));
    const root = frameOf(place, overview || magnified > 3 ? magnified : 1);
    const style = getComputedStyle(this.stage);
    const color = (name) => style.getPropertyValue(`--scene-${name}`).trim();
    const { spacing, wind } = this.world.pose({ root, limbs, flown, wanted, goal }, sight, color);
    this.renderer.render(this.world.scene, this.camera);

    const scale = Math.round(length(root[0]));
    const remarks = [`grid ${spacing} m`, windInWords(wind), scale > 1 && `vehicle drawn ${scale}× its size`, remark];
    this.key(wanted.length > 0 || goal, remarks.filter(Boolean).join(" · "));
    this.compass(sight.bearing, wind);
    this.stage.dataset.scene = "drawn";
  }

  /** Place the camera. Returns its axes, and the size of a pixel at unit depth. */
  aim(place, overview) {
    const { view, camera, renderer, model: { size, center } } = this;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const pixels = [width, height].map((side) => Math.floor(side * Math.min(devicePixelRatio, 2)));
    if (String(pixels) !== String([this.canvas.width, this.canvas.height])) renderer.setSize(...pixels, false);

    // The wing's axis gives the heading even when the nose points straight up.
    const [, wing, , position] = frameOf(place, 1);
    const heading = view.camera === "chase" && !overview ? Math.atan2(-wing[0], wing[1]) : 0;
    const bearing = view.bearing + heading, level = Math.cos(view.elevation);
    const ahead = [-level * Math.cos(bearing), -level * Math.sin(bearing), Math.sin(view.elevation)];
    const right = [Math.sin(bearing), -Math.cos(bearing), 0], up = cross(right, ahead);
    const zoom = overview ? view.zoom / CAMERAS[view.camera].zoom : view.zoom;
    const reach = overview ? Math.max(size, 1.6 * overview.radius) : size;
    const distance = 1.75 * zoom * reach * Math.max(1, (1.25 * height) / width);
    const target = add(overview?.center ?? add(position, [0, 0, center[2]]), view.pan);
    const eye = add(target, ahead, -distance), range = Math.max(Math.abs(eye[2]), distance / 2);

    Object.assign(camera, { fov: FIELD_OF_VIEW, aspect: width / height, near: distance / 20, far: 2000 * range });
    camera.updateProjectionMatrix();
    camera.up.set(...up);
    camera.position.set(...eye);
    camera.lookAt(...target);
    const pixel = (2 * Math.tan((FIELD_OF_VIEW * Math.PI) / 360)) / height;
    return { eye, target, ahead, right, up, bearing, distance, range, pixel };
  }

  /** Seen from above, with the direction of sight at the top. */
  compass(bearing, wind) {
    const [letter, arrow] = this.overlay.querySelectorAll("text, path"), north = Math.PI - bearing;
    letter.setAttribute("x", 22 * Math.sin(north));
    letter.setAttribute("y", -22 * Math.cos(north));
    arrow.style.rotate = `${north + Math.atan2(wind[1], wind[0])}rad`;
    arrow.style.display = windInWords(wind) ? "" : "none";
  }

  key(hasWanted, remarks) {
    const entry = (name, mark) => `<b style="color:var(--scene-${name})">${mark}</b>${name}`;
    const entries = [
      this.model.onStand ? "" : entry("flown", "━"),
      hasWanted ? entry("wanted", "━") : "",
      entry("force", "→"),
      this.model.rotors.length ? entry("wake", "≋") : "",
    ];
    this.stage.querySelector(".key").innerHTML = `${entries.join("")}<br>${remarks}`;
  }
}

function windInWords([north, east]) {
  const speed = Math.hypot(north, east), from = Math.round((Math.atan2(east, north) * 180) / Math.PI) + 180;
  return speed >= 0.05 && `wind ${speed.toFixed(1)} m/s from ${from % 360}°`;
}

/** Fill the menu of playback speeds, and choose the one nearest to `wish`. */
function offerSpeeds(menu, wish) {
  const speeds = [0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30];
  const miss = (speed) => Math.abs(Math.log(speed / wish));
  menu.append(...speeds.map((speed) => new Option(`${speed}×`, speed)));
  menu.value = speeds.reduce((best, speed) => (miss(speed) < miss(best) ? speed : best));
}
