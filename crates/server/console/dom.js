// The only way that the console makes markup. Strings become text nodes, so data cannot become HTML.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes} attributes A function is a listener, and a name that begins with `--` is a CSS variable.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...toNodes(children));
  return element;
}

/** @param {Child[]} children */
function toNodes(children) {
  return children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes `parent` hold `children` by changing only what differs, so that focus and selection outlive a refresh.
 * An element that stays keeps its old listeners.
 * @param {Node} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = toNodes(children);
  wanted.forEach((next, index) => {
    const present = parent.childNodes[index];
    if (!present) parent.appendChild(next);
    else if (present.nodeName !== next.nodeName) present.replaceWith(next);
    else if (present.isEqualNode(next)) return;
    else if (isElement(present) && isElement(next)) patchElement(present, next);
    else present.nodeValue = next.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Node} node */
function isElement(node) {
  return node instanceof HTMLElement || node instanceof SVGElement;
}

/**
 * @param {HTMLElement | SVGElement} present
 * @param {HTMLElement | SVGElement} next
 */
function patchElement(present, next) {
  for (const name of present.getAttributeNames()) {
    // The reader, not the page, opens and closes a <details>.
    if (!next.hasAttribute(name) && name !== "open") present.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    // The Content-Security-Policy refuses the attribute, but not the object model.
    if (name === "style") present.style.cssText = value;
    else if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
  patch(present, ...next.childNodes);
}
