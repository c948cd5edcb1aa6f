// Vectors and frames, in north-east-down axes. A frame is [x axis, y axis, z axis, origin].
"use strict";

const add = (a, b, k = 1) => [a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]];
const times = (a, k) => [k * a[0], k * a[1], k * a[2]];
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const length = (a) => Math.hypot(...a);
const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];
const unit = (a) => times(a, 1 / (length(a) || 1));

const rowsOf = (numbers, width) =>
  Array.from({ length: numbers.length / width }, (_, i) => numbers.slice(i * width, (i + 1) * width));

const turned = (frame, v) => add(add(times(frame[0], v[0]), frame[1], v[1]), frame[2], v[2]);
const placed = (frame, point) => add(frame[3], turned(frame, point));
const within = (outer, [x, y, z, origin]) => [
  ...[x, y, z].map((axis) => turned(outer, axis)),
  placed(outer, origin),
];

/** The frame of a body at [north, east, down, w, x, y, z], magnified by `scale`. */
function frameOf([north, east, down, w, x, y, z], scale) {
  const k = 2 / (w * w + x * x + y * y + z * z || 1);
  const axes = [
    [1 - k * (y * y + z * z), k * (x * y + w * z), k * (x * z - w * y)],
    [k * (x * y - w * z), 1 - k * (x * x + z * z), k * (y * z + w * x)],
    [k * (x * z + w * y), k * (y * z - w * x), 1 - k * (x * x + y * y)],
  ];
  return [...axes.map((axis) => times(axis, scale)), [north, east, down]];
}
