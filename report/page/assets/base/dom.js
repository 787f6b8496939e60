// Making elements, and bringing those on screen up to date. Users' text enters the page only as text nodes.

const propertiesOf = new WeakMap();
const CHANGED_BY_USERS = ["value", "checked", "selected"];

/** Children can be nested lists. Those that are null, undefined, false or empty are dropped. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  propertiesOf.set(node, properties);
  node.append(...present(children));
  return node;
}

export function svgElement(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/**
 * Make a parent's children like the fresh ones. Elements are kept where they can be, and with them the focus, the scroll
 * position and a click under way. One with `key` is only matched with its like. One with `keep` leaves what it holds.
 */
export function update(parent, children) {
  const wanted = present(children);
  for (const [index, fresh] of wanted.entries()) {
    const distances = fresh.key ? [0, 1, 2, 3] : [0];
    const match = distances
      .map((distance) => parent.childNodes[index + distance])
      .find((old) => old && isAlike(old, fresh));
    if (match) {
      while (parent.childNodes[index] !== match) parent.childNodes[index].remove();
      updateNode(match, fresh);
    } else {
      parent.insertBefore(fresh, parent.childNodes[index] ?? null);
    }
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function isAlike(old, fresh) {
  const names = (node) => Object.keys(propertiesOf.get(node) ?? {}).join();
  return old.nodeName === fresh.nodeName && old.key === fresh.key && names(old) === names(fresh);
}

function updateNode(old, fresh) {
  if (!propertiesOf.has(fresh)) {
    if (!old.isEqualNode(fresh)) old.replaceWith(fresh);
    return;
  }
  const [before, after] = [propertiesOf.get(old), propertiesOf.get(fresh)];
  const isBeingTyped = old === document.activeElement && old.type === "number";
  for (const [name, value] of Object.entries(after)) {
    const current = CHANGED_BY_USERS.includes(name) && !isBeingTyped ? old[name] : before[name];
    if (value !== current) old[name] = value;
  }
  propertiesOf.set(old, after);
  if (!after.keep) update(old, [...fresh.childNodes]);
}

/** The style sheets change their layout at the same width. */
export const wideScreen = matchMedia("(min-width: 900px)");
