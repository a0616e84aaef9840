// Names from a recording reach the page only as text nodes and properties, never as markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {string} [className]
 */
export function span(text, className = "") {
  return element("span", { className }, text);
}

/** @param {string} text */
export function hint(text) {
  return element("p", { className: "muted" }, text);
}

/** @param {string} colour */
export function swatch(colour) {
  const made = span("", "swatch");
  made.style.background = colour;
  return made;
}
