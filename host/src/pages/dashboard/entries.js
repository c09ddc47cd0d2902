// Steps and blocks, a page at a time. A block loads what it holds when it is opened.

import { getMessages } from './api.js';
import { badge, describe, html, pager, show } from './dom.js';
import { count, moment, plural } from './figures.js';

/** @import { Block, BlockEntry, Part, Query, Step } from './api.js' */
/** @import { Panel } from './dom.js' */

const PAGE_SIZE = 50;
const BYTES_PER_TEXT = 4000;
const CAPTIONS = { reminder: 'reminder', reasoning: 'reasoning', call: 'call', result: 'result', image: 'image', other: 'other content', note: 'note' };

/** @type {(block: Block) => string} */
export const sizeOf = (block) => `${plural(block.steps, 'step')} · ${count(block.original_tokens)} → ${count(block.summary_tokens)} tokens`;

/**
 * @param {string} id The conversation's.
 * @param {Query} query
 * @param {string} [start] The step or block to begin at. A block is opened.
 * @returns {Panel}
 */
export function entryList(id, query, start) {
  /** @type {Query} */
  let place = start ? { at: start } : {};
  const list = html('div', 'entries', html('p', 'empty', 'Loading…'));
  const pages = pager(Number(query.limit ?? PAGE_SIZE), (offset) => {
    place = { offset };
    refresh().catch(failIn(list));
  });

  async function refresh() {
    const asked = place;
    const page = await getMessages(id, { limit: PAGE_SIZE, most_bytes: BYTES_PER_TEXT, ...query, ...place });
    if (asked !== place) return;
    show(list, page.messages, (entry) => (entry.type === 'step' ? step(id, query, entry) : block(id, entry, entry.id === start)));
    if (!query.limit) pages.update(page.offset, page.total);
  }
  return { element: html('div', {}, pages.element, list), refresh };
}

/** @type {(parent: Element) => (error: unknown) => void} */
const failIn = (parent) => (error) => parent.replaceChildren(html('p', { class: 'problem', role: 'alert' }, describe(error)));

/**
 * @param {string} id
 * @param {BlockEntry} entry
 * @param {boolean} isOpen
 */
function block(id, entry, isOpen) {
  const inside = html('div');
  const summary = html(
    'summary',
    {},
    html('code', 'name', entry.id),
    html('b', {}, entry.topic || 'Summary'),
    entry.mechanical && badge('written by pleat'),
    entry.ended ? badge('no longer in use') : html('span', 'muted', `${entry.first}–${entry.last} · ${sizeOf(entry)}`),
    html('span', 'said', entry.summary),
  );
  const element = html('details', 'block', summary, inside);
  element.ontoggle = () => {
    if (!element.open || entry.ended) return;
    const held = entryList(id, { view: 'folded', block: entry.id });
    inside.replaceChildren(held.element);
    held.refresh().catch(failIn(inside));
  };
  element.open = isOpen;
  return element;
}

/**
 * @param {string} id
 * @param {Query} query The list's, by which the step can be asked for again.
 * @param {Step} entry
 */
function step(id, query, entry) {
  const parts = html('div', 'parts');
  show(parts, entry.parts, part);
  if (entry.parts.some((part) => part.omitted_bytes)) {
    const more = html('button', { type: 'button' }, 'Show all of it');
    more.onclick = () => {
      getMessages(id, { ...query, at: entry.ref, limit: 1 }).then(({ messages: [whole] }) => {
        if (whole.type !== 'step') return;
        const wasOpen = [...parts.children].map((child) => child.hasAttribute('open'));
        show(parts, whole.parts, part);
        wasOpen.forEach((isOpen, index) => isOpen && parts.children[index]?.setAttribute('open', ''));
      }, failIn(parts));
    };
    parts.append(more);
  }
  const facts = html(
    'div',
    { class: 'facts muted', title: moment(entry.time) },
    entry.streaming && badge('streaming', 'good'),
    entry.cleared && badge('dropped by the client'),
    entry.clipped_to_bytes !== null && badge('clipped for the model'),
    entry.role !== 'assistant' && badge(entry.role),
    html('span', {}, `${count(entry.tokens)} tokens`),
  );
  return html('article', `step ${entry.role}`, html('code', {}, entry.ref), parts, facts);
}

/** @param {Part} entry */
function part(entry) {
  const text = entry.text + (entry.omitted_bytes ? '…' : '');
  if (entry.type === 'text') return html('p', { class: entry.omitted_bytes ? 'said is-cut' : 'said', dir: 'auto' }, text);
  const images = (entry.images ?? []).map((image) => badge(image.media_type || 'linked image'));
  const isNamed = entry.type === 'call' || entry.type === 'note';
  const summary = html(
    'summary',
    {},
    html('b', 'one-line', (isNamed && entry.name) || (entry.is_error ? 'failed' : CAPTIONS[entry.type])),
    entry.hidden && entry.type !== 'result' && badge('hidden from the agent', 'good'),
    ...images,
    html('code', 'one-line', text.slice(0, 200)),
  );
  return html('details', entry.is_error ? 'part failed' : 'part', summary, html('pre', { tabindex: 0 }, text));
}
