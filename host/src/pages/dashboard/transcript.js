// A view of a conversation as one list. Only the entries around the reader's place are loaded.
//
// An open block is followed by its steps, not wrapped around them. So a fold only adds a row, and a
// step that is being read stays the same element, with its focus and its selection.

import { amend, openNames, withOpen, withToggled } from './address.js';
import { getMessages } from './api.js';
import { BlockRow, partsWith, StepRow } from './entries.js';
import { useLive } from './live.js';
import { arrive, hasArrived, inset, isFollowing, notePlace, rows, rowsInView, topRow } from './place.js';
import { patternOf } from './text.js';
import { useLayoutEffect, useRef, useState } from './vendor/hooks.js';
import { h } from './vendor/preact.js';
import { loading, Offer } from './widgets.js';

/** @import { Address } from './address.js' */
/** @import { BlockEntry, Overview, Page, Step } from './api.js' */
/** @typedef {Page & {isHeld?: boolean}} Shown */

const ROWS_BEFORE = 60;
const ROWS = 180;
const BYTES_PER_TEXT = 4000;
/** More is loaded once an end of what is loaded is this close to the window. */
const MARGIN_PX = 900;

/** @type {(entry: Step | BlockEntry) => string} */
const nameOf = (entry) => (entry.type === 'step' ? entry.ref : entry.id);
/** @type {(name: string | undefined) => boolean} */
const isEntry = (name) => /^[mb]\d{1,9}$/.test(name ?? '');

/** @param {Omit<Address, 'path'> & {view: string, overview: Overview, version: string}} props */
export function Transcript({ view, overview, version, query, visit }) {
  const [centre, setCentre] = useCentre(query, visit);
  const [updates, setUpdates] = useState(0);
  /** The last page whose open blocks are in the address. */
  const noted = useRef(/** @type {Shown | undefined} */ (undefined));
  const open = openNames().filter(isEntry).join(',');

  /** @type {(signal: AbortSignal, shown: Shown | undefined) => Promise<Shown>} */
  async function load(signal, shown) {
    const page = await getMessages(signal, overview.id, {
      view,
      near: centre,
      before: centre === 'end' ? ROWS - ROWS_BEFORE : ROWS_BEFORE,
      limit: ROWS,
      most_bytes: BYTES_PER_TEXT,
      open,
      open_after: noted.current && (noted.current.latest_block ?? 'b0'),
    });
    return view === 'live' && shown && !isFollowing() && losesRowInView(shown, page) ? { ...shown, isHeld: true } : page;
  }
  const { answer: page, isCurrent } = useLive(JSON.stringify([centre, open, visit, updates]), load, version);
  const pattern = patternOf(query.q);

  function loadMore() {
    if (!page || page.isHeld || !isCurrent || !hasArrived() || isFollowing()) return;
    const loaded = rows();
    const top = loaded[0]?.getBoundingClientRect().top ?? NaN;
    const bottom = loaded.at(-1)?.getBoundingClientRect().bottom ?? NaN;
    // Past the first row, the reader is on the way to the chart, and is not pulled back.
    const wantsEarlier = page.offset > 0 && top > -MARGIN_PX && top < inset();
    const wantsLater = page.offset + loaded.length < page.total && bottom < innerHeight + MARGIN_PX;
    if (wantsEarlier || wantsLater) setCentre(topRow()?.dataset.place);
  }

  useLayoutEffect(() => {
    if (page && page !== noted.current) {
      noted.current = page;
      const sought = !hasArrived() && !query.at && page.messages.find((entry) => nameOf(entry) === query.show);
      const matches = sought && sought.type === 'step' && pattern ? partsWith(sought, pattern) : [];
      amend({ open: withOpen([...page.open, ...matches]) });
    } else if (isCurrent) {
      arrive();
      loadMore();
    }
    window.addEventListener('scroll', loadMore);
    return () => window.removeEventListener('scroll', loadMore);
  });
  if (!page) return loading();

  /** @type {(name: string, row: string) => void} */
  const onToggle = (name, row) => {
    notePlace();
    // The old centre may be in a block that closes, and would open it again.
    if (isEntry(name)) setCentre(row);
    amend({ open: withToggled(name) });
  };
  const entries = page.messages.map((entry) => {
    const name = nameOf(entry);
    const common = { key: name, onToggle, isSought: name === query.show, pattern: name === query.show ? pattern : undefined };
    if (entry.type === 'step') return h(StepRow, { ...common, step: entry, beginsFork: name === overview.forked_at });
    return h(BlockRow, { ...common, block: entry, isOpen: view === 'live' ? undefined : page.open.includes(name) });
  });
  /** @type {(amount: number, word: string, edge: number) => import('preact').ComponentChild} */
  const more = (amount, word, edge) => {
    const onClick = () => setCentre(rows().at(edge)?.dataset.place);
    return amount > 0 && h('button', { class: 'more', type: 'button', onClick }, `${amount.toLocaleString('en')} ${word}`);
  };
  const isMissing = isCurrent && centre === query.show && centre && page.found !== centre;
  return h(
    'div',
    { 'aria-busy': !isCurrent },
    isMissing && h('p', { class: 'offer', role: 'status' }, `This conversation has no ${centre}.`),
    more(page.offset, 'earlier', 0),
    h('div', { class: 'entries' }, entries),
    more(page.total - page.offset - entries.length, 'later', -1),
    page.isHeld && h(Offer, { text: 'The model no longer sees all of this.', onAccept: () => setUpdates(updates + 1) }),
  );
}

/**
 * The entry to load around: that of the address at first, and then wherever the reader gets to.
 * @type {(query: Address['query'], visit: number) => [string | undefined, (name: string | undefined) => void]}
 */
function useCentre(query, visit) {
  const centre = useRef({ visit: -1, name: /** @type {string | undefined} */ (undefined) }).current;
  const [, redraw] = useState({});
  if (centre.visit !== visit || (centre.name === 'end' && query.at !== 'end')) {
    const name = query.at ?? query.show;
    Object.assign(centre, { visit, name: name === 'end' || isEntry(name) ? name : undefined });
  }
  const move = (/** @type {string | undefined} */ name) => {
    if (!name || name === centre.name) return;
    centre.name = name;
    redraw({});
  };
  return [centre.name, move];
}

/** @type {(shown: Page, fresh: Page) => boolean} */
function losesRowInView(shown, fresh) {
  /** @type {(page: Page, name: string | undefined) => number} */
  const size = (page, name) => {
    const entry = page.messages.find((entry) => nameOf(entry) === name);
    return entry?.type === 'step' ? entry.parts.length : entry ? 0 : -1;
  };
  return rowsInView().some(({ dataset: { place } }) => size(fresh, place) < size(shown, place));
}
