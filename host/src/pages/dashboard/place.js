// Keeps the reader's place: through every redraw, and in the address.
//
// A row is an element with a `data-place`. In the address, `at` names a row and `y` is how far below
// the top of the window it is. `at=start` is the top of the list, and `at=end` follows its end.

import { address, amend } from './address.js';
import { options } from './vendor/preact.js';

/** Browsers limit how often the address may change. */
const NOTING_DELAY_MS = 120;

/** The visit whose place has been scrolled to. */
let arrived = -1;
/** Where this module last left the page. Any other position is the reader's doing. */
let placedY = 0;
let timer = 0;

export const rows = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll('[data-place]')]);
/** @type {(element: Element) => DOMRect} */
const box = (element) => element.getBoundingClientRect();
/** How much of the window's top a toolbar covers. */
export const inset = () => document.querySelector('.toolbar')?.clientHeight ?? 0;

export const hasArrived = () => arrived === address.get().visit;
export const isFollowing = () => address.get().query.at === 'end';
export const topRow = (top = inset()) => rows().find((row) => box(row).bottom > top + 1);
export const rowsInView = (top = inset()) => rows().filter((row) => box(row).bottom > top && box(row).top < innerHeight);

/** @param {number} top */
function scroll(top) {
  window.scrollTo(0, top);
  placedY = scrollY;
}

/** @type {(element: Element, y: number) => void} */
const put = (element, y) => scroll(scrollY + box(element).top - y);

/** Scrolls to the address's place. Call it once the page shows what the address asks for. */
export function arrive() {
  if (hasArrived()) return;
  const { query, visit } = address.get();
  arrived = visit;
  const name = query.at ?? query.show;
  const row = rows().find((row) => row.dataset.place === name);
  const list = document.querySelector('[data-list]');
  if (isFollowing()) scroll(document.body.scrollHeight);
  else if (row && query.at) put(row, Number(query.y) || 0);
  else if (row) reveal(row);
  else if (name && list) put(list, 0);
  else scroll(0);
}

/**
 * With the rows before it in view, unless its best match would then be out of sight.
 * @param {HTMLElement} row
 */
function reveal(row) {
  put(row, inset() + innerHeight / 5);
  const [best] = [...row.querySelectorAll('mark')].sort((a, b) => b.textContent.length - a.textContent.length);
  if (best && box(best).bottom > innerHeight * 0.9) put(best, innerHeight / 2);
  row.focus({ preventScroll: true });
}

/** Writes the present place into the address, and so stops following. */
export function notePlace() {
  clearTimeout(timer);
  if (!hasArrived()) return;
  const row = scrollY > 0 || address.get().query.show ? topRow() : undefined;
  amend({ at: row?.dataset.place, y: row && Math.round(box(row).top) });
}

/** The rows to hold still, the most important first. */
function anchors() {
  const selection = getSelection();
  const marked = [!selection?.isCollapsed && selection?.anchorNode, document.activeElement];
  const inView = rowsInView();
  const attended = marked.flatMap((node) => inView.filter((row) => node && row.contains(node)));
  return scrollY > 0 ? [...attended, ...inView] : attended;
}

/** @param {() => void} redraw */
function holdingStill(redraw) {
  // The browser reports a scroll only before the next frame.
  noticeScroll();
  const held = hasArrived() ? anchors().map((row) => ({ row, y: box(row).top })) : [];
  redraw();
  const kept = held.find(({ row }) => row.isConnected);
  if (hasArrived() && isFollowing()) scroll(document.body.scrollHeight);
  else if (kept && Math.abs(box(kept.row).top - kept.y) >= 1) put(kept.row, kept.y);
  else placedY = scrollY;
}

function noticeScroll() {
  if (scrollY === placedY) return;
  placedY = scrollY;
  clearTimeout(timer);
  if (!isFollowing()) timer = window.setTimeout(notePlace, NOTING_DELAY_MS);
  else if (scrollY + innerHeight < document.body.scrollHeight - 4) notePlace();
}

export function keepPlace() {
  history.scrollRestoration = 'manual';
  options.debounceRendering = (redraw) => queueMicrotask(() => holdingStill(redraw));
  window.addEventListener('scroll', noticeScroll);
  let width = innerWidth;
  window.addEventListener('resize', () => {
    if (width === innerWidth || !hasArrived()) return;
    // The text has wrapped anew.
    [width, arrived] = [innerWidth, -1];
    arrive();
  });
  window.addEventListener('popstate', () => clearTimeout(timer));
  document.addEventListener('selectionchange', () => isFollowing() && String(getSelection()) && notePlace());
  // Back returns to the place that a link was followed from.
  const beforeLeaving = (/** @type {Event} */ { target }) => {
    if (target instanceof Element && target.closest('a, form') && !isFollowing()) notePlace();
  };
  for (const type of ['click', 'submit']) document.addEventListener(type, beforeLeaving, { capture: true });
}
