// Builds and updates the page. A string always becomes text, never markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Child[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

// The functions that an element may carry. `tip` gives the text that is shown on hover.
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit", "onfocus", "onpointerdown", "tip"];

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (Array.isArray(child)) fill(element, {}, child);
    else if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node} node */
const identity = (node) =>
  `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/**
 * @param {Element} shown
 * @param {Element} wanted
 */
function patchElement(shown, wanted) {
  // Whether details are open is the user's to say.
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (name !== "open" && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  for (const name of HANDLERS) {
    const handler = Reflect.get(wanted, name);
    if (handler || Reflect.get(shown, name)) Reflect.set(shown, name, handler);
  }
  const isControl = wanted instanceof HTMLInputElement || wanted instanceof HTMLSelectElement;
  const value = isControl && wanted.value;
  patch(shown, [...wanted.childNodes]);
  const isTyping = shown === document.activeElement && shown instanceof HTMLInputElement;
  if (isControl && !isTyping && Reflect.get(shown, "value") !== value)
    Reflect.set(shown, "value", value);
}

/**
 * Makes the children of `parent` like `wanted`. Nodes of the same tag and `data-key` are kept, and
 * with them focus, selection and open details.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
export function patch(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const nodes = wanted.map((node) => {
    const kept = spare.get(identity(node))?.pop();
    if (kept instanceof Element) patchElement(kept, /** @type {Element} */ (node));
    else if (kept && kept.nodeValue !== node.nodeValue) kept.nodeValue = node.nodeValue;
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
