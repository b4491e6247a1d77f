// Builds the page's parts. Text only ever becomes a text node, so no name can turn into markup.

/** @param {Element} element @param {object} attributes @param {Array} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** @param {string} tag */
export const make = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag */
const draw = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes only what differs, so that focus, a selection, a scrolled log and an open fold survive a refresh.
/** @param {Element} parent @param {Array<Node>} fresh */
function patch(parent, fresh) {
  for (const extra of [...parent.childNodes].slice(fresh.length)) extra.remove();
  fresh.forEach((node, place) => {
    const old = parent.childNodes[place];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node)) return;
    if (old.nodeName !== node.nodeName || ["#text", "BUTTON"].includes(node.nodeName)) return old.replaceWith(node);
    for (const name of old.getAttributeNames()) if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    patch(old, [...node.childNodes]);
  });
}

/** @param {string} id */
export const show = (id, ...children) => patch(document.getElementById(id), [...make("div", {}, ...children).childNodes]);

/** @param {number} value */
export function brief(value) {
  if (value !== 0 && Math.abs(value) < 1e-2) return value.toExponential(1);
  return new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format(value);
}

/** @param {string} title @param {Array<number>} steps @param {Array<?number>} values */
export function chart(title, steps, values) {
  const all = steps.map((step, row) => [step, values[row]]).filter(([, value]) => value !== null);
  if (all.length === 0) return null;
  const stride = Math.ceil(all.length / 1000);
  const points = all.filter((_, row) => (all.length - 1 - row) % stride === 0);
  const low = Math.min(...points.map(([, value]) => value));
  const high = Math.max(...points.map(([, value]) => value));
  const [lastStep, lastValue] = points.at(-1);
  const x = (step) => 44 + (190 * step) / (lastStep || 1);
  const y = (value) => (high === low ? 50 : 90 - (80 * (value - low)) / (high - low));
  const levels = [...new Set([low, high])];
  return make("figure", {},
    make("figcaption", {}, make("span", {}, title), make("b", {}, brief(lastValue))),
    draw("svg", { viewBox: "0 0 240 108", role: "img", "aria-label": title },
      levels.map((level) => draw("line", { x1: 44, x2: 234, y1: y(level), y2: y(level), stroke: "#d8dee4" })),
      levels.map((level) => draw("text", { x: 40, y: y(level) + 3, "text-anchor": "end" }, brief(level))),
      draw("text", { x: 234, y: 104, "text-anchor": "end" }, `step ${lastStep}`),
      draw("polyline", { points: points.map(([step, value]) => `${x(step)},${y(value)}`).join(" "), fill: "none", stroke: "#0072b2", "stroke-width": 1.5 }),
      draw("circle", { cx: x(lastStep), cy: y(lastValue), r: 2.5, fill: "#0072b2" })));
}
