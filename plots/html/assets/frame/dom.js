// Elements. Strings only ever become text, so no name from a user or from data can become markup.

/**
 * h("a", { class: "x", href: link("y"), onclick: f, style: { width: "5px", "--v": 1 } }, "text", child, [more]).
 * Attributes and children that are null, undefined or false are left out; true sets an empty attribute.
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** As `h`, for SVG. */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replace an element's children, by the rules of `h`. */
export function fill(element, ...children) {
  element.replaceChildren();
  return build(element, {}, children);
}

/** Calls `listener` once the element has a width, and whenever that changes. It may change the element's height. */
export function onWidth(element, listener) {
  let known = 0;
  const check = () => {
    if (!element.clientWidth || element.clientWidth === known) return;
    known = element.clientWidth;
    listener(known);
  };
  queueMicrotask(check);
  new ResizeObserver(() => requestAnimationFrame(check)).observe(element);
}

function absent(value) {
  return value === null || value === undefined || value === false;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("aria-") && typeof value === "boolean") element.setAttribute(name, String(value));
    else if (absent(value)) continue;
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") setStyle(element, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (!absent(child)) element.append(child);
  }
  return element;
}

function setStyle(element, style) {
  for (const [name, value] of Object.entries(style)) {
    if (!absent(value)) element.style.setProperty(name, value);
  }
}
