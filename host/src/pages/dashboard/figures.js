// Names, numbers and times in words, and the tiles that show a set of totals.

import { h } from './vendor/preact.js';

/** @import { Block, Conversation, Totals } from './api.js' */
/** @typedef {{label: string, figure: string, note: string, tone?: string}} Tile */

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const PERCENT = new Intl.NumberFormat('en', { style: 'percent' });
const MOMENT = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });

/** @type {(tokens: number) => string} */
export const count = (tokens) => COMPACT.format(tokens).replace('K', 'k');

/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

/** @type {(unixMs: number) => string} */
export const moment = (unixMs) => MOMENT.format(unixMs);

/** @type {(totals: Totals) => string} */
export const cacheHits = (totals) => (totals.sent_tokens ? PERCENT.format(totals.cache_read_tokens / totals.sent_tokens) : '–');

/**
 * The words are the proxy's, so that they are the same everywhere.
 * @param {Totals} totals
 */
export function saving({ cost, baseline_cost, saving: { share, money } }) {
  if (!cost) return { figure: '–', tone: '', note: 'no reply yet' };
  return { figure: share, tone: cost > baseline_cost ? 'bad' : 'good', note: money };
}

/** @type {(conversation: Conversation) => string} */
export const titleOf = (conversation) => conversation.title || conversation.label || conversation.id;

/** @type {(block: Block) => string} */
export const sizeOf = (block) => `${plural(block.steps, 'step')} · ${count(block.original_tokens)} → ${count(block.summary_tokens)} tokens`;

/** @param {Block} block */
export function rangesOf({ ranges }) {
  const named = ranges.map(([first, last]) => (first === last ? first : `${first}–${last}`));
  return (named.length > 3 ? [named[0], `${named.length - 2} more ranges`, named.at(-1)] : named).join(', ');
}

/** @param {{totals: Totals, last: Tile}} props */
export function Tiles({ totals, last }) {
  /** @type {Tile[]} */
  const tiles = [
    { label: 'Saving, estimated', ...saving(totals) },
    { label: 'Tokens sent', figure: count(totals.sent_tokens), note: `vs ${count(totals.baseline_tokens)} without pleat` },
    { label: 'Cache hit rate', figure: cacheHits(totals), note: `over ${plural(totals.requests, 'request')}` },
    last,
  ];
  const tile = (/** @type {Tile} */ { label, figure, note, tone = '' }) =>
    h('div', { class: 'card padded' }, h('dt', null, label), h('dd', { class: `figure ${tone}` }, figure), h('dd', { class: 'muted' }, note));
  return h('dl', { class: 'tiles' }, tiles.map(tile));
}
