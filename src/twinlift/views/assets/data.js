// Read what Python embedded in the page.
"use strict";

const embedded = (selector, within = document) => JSON.parse(within.querySelector(selector).text);

const unpacked = ({ bdata }) =>
  new Float32Array(Uint8Array.from(atob(bdata), (letter) => letter.charCodeAt(0)).buffer);

const byIds = (ids) => ids.split(" ").map((id) => document.getElementById(id));
