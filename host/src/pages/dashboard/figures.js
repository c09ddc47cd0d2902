// Numbers and times in words, and the tiles that show a set of totals.

import { html, show } from './dom.js';

/** @import { Totals } from './api.js' */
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

/**
 * @param {HTMLElement} list
 * @param {Totals} totals
 * @param {Tile} last
 */
export function showTiles(list, totals, last) {
  /** @type {Tile[]} */
  const tiles = [
    { label: 'Estimate, after cache effects', ...saving(totals) },
    { label: 'Tokens sent', figure: count(totals.sent_tokens), note: `against ${count(totals.baseline_tokens)} without pleat` },
    { label: 'Cache hit rate', figure: cacheHits(totals), note: `over ${plural(totals.requests, 'request')}` },
    last,
  ];
  show(list, tiles, ({ label, figure, note, tone = '' }) =>
    html('div', 'card padded', html('dt', {}, label), html('dd', `figure ${tone}`, figure), html('dd', 'muted', note)),
  );
}
