// Building elements. Strings only ever become text nodes, so nothing from a source is read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // A handler that happened to return false would cancel its event.
    if (name.startsWith("on")) element[name] = (event) => void value(event);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replace an element's children. Lists are flattened, and whatever is false, null or empty is left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/**
 * Like `put`, but it changes only what differs, so that a live update does not blink, or spoil a click or a selection.
 * The keyboard's focus stays with the control that has the same `data-key`.
 */
export function redraw(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  patchChildren(element, put(document.createDocumentFragment(), children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

function patchChildren(parent, model) {
  const [present, wanted] = [[...parent.childNodes], [...model.childNodes]];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((node, index) => (present[index] ? patch(present[index], node) : parent.append(node)));
}

const shell = (node) =>
  JSON.stringify([node.nodeName, node.nodeValue, [...(node.attributes ?? [])].map(({ name, value }) => [name, value])]);

function patch(node, model) {
  if (shell(node) !== shell(model)) return node.replaceWith(model);
  node.onclick = model.onclick;
  patchChildren(node, model);
}

/** An HTML element, as in `html("p.muted", {}, "text")`. */
export function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = fill(document.createElement(tag), attributes, children);
  element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A link to another site, or plain text unless the address is http(s). */
export function outward(address, label) {
  if (!/^https?:\/\//i.test(address ?? "")) return html("span", {}, label);
  return html("a.outward", { href: address, target: "_blank", rel: "noopener noreferrer" }, label);
}
