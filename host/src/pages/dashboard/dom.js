// Building the page. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * Part of the page that can bring itself up to date.
 * @typedef {{element: HTMLElement, refresh: () => Promise<void>}} Panel
 */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {...Child} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), typeof attributes === 'string' ? { class: attributes } : attributes, children);
}

/** @type {(tag: keyof SVGElementTagNameMap, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** These are calibrated anew by each reply, which is no reason to build an entry again. */
const ESTIMATES = new Set(['tokens', 'original_tokens', 'summary_tokens']);

/** @type {WeakMap<Element, string>} */
const sources = new WeakMap();

/**
 * Gives `parent` one child for each item. A child whose item is unchanged stays, and so keeps its
 * focus, its selection and what was opened in it.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T) => Element} render
 */
export function show(parent, items, render) {
  const spare = new Map([...parent.children].map((child) => [sources.get(child), child]));
  const wanted = items.map((item) => {
    const source = JSON.stringify(item, (key, value) => (ESTIMATES.has(key) ? undefined : value));
    const child = spare.get(source) ?? render(item);
    spare.delete(source);
    sources.set(child, source);
    return child;
  });
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @type {(text: string, tone?: '' | 'good' | 'bad') => HTMLElement} */
export const badge = (text, tone = '') => html('span', `badge ${tone}`, text);

/** @type {(error: unknown) => string} */
export const describe = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(link: Element, isCurrent: boolean) => void} */
export function markCurrent(link, isCurrent) {
  link.ariaCurrent = isCurrent ? 'page' : null;
}

/**
 * Buttons for a list of which `size` entries are shown at a time. Hidden while one page has them all.
 * @param {number} size
 * @param {(offset: number) => void} go
 */
export function pager(size, go) {
  const place = html('span', { class: 'muted', role: 'status' });
  const buttons = ['First', 'Previous', 'Next', 'Last'].map((label) => html('button', { type: 'button' }, label));
  const element = html('div', { class: 'pager', hidden: '' }, place, ...buttons);
  /** @type {(offset: number, total: number) => void} */
  const update = (offset, total) => {
    const end = Math.min(offset + size, total);
    const targets = [0, Math.max(0, offset - size), end, Math.max(0, total - size)];
    buttons.forEach((button, index) => {
      const isIdle = index < 2 ? offset === 0 : end === total;
      // A disabled button would lose the focus.
      button.ariaDisabled = String(isIdle);
      button.onclick = isIdle ? null : () => go(targets[index]);
    });
    const text = `${(offset + 1).toLocaleString()}–${end.toLocaleString()} of ${total.toLocaleString()}`;
    if (place.textContent !== text) place.textContent = text;
    element.hidden = offset === 0 && total <= size;
  };
  return { element, update };
}
