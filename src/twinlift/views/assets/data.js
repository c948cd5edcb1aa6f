// What every script needs: the data that Python embedded in the page, and its elements.
"use strict";

const embedded = (selector, within = document) => JSON.parse(within.querySelector(selector).text);

const unpacked = ({ bdata }) =>
  new Float32Array(Uint8Array.from(atob(bdata), (letter) => letter.charCodeAt(0)).buffer);

const byIds = (ids) => ids.split(" ").map((id) => document.getElementById(id));
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** Text goes in `children` or in `textContent`, so it is never read as markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
