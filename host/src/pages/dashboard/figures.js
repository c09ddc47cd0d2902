// Numbers and times in words, and the tiles that show a set of totals.

import { html, show } from './dom.js';

/** @import { Totals } from './api.js' */
/** @typedef {{label: string, figure: string, note: string, tone?: string}} Tile */

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const PERCENT = new Intl.NumberFormat('en', { style: 'percent' });
const DOLLARS = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD' });
const UNDER_A_CENT = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', maximumSignificantDigits: 1 });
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
 * In dollars if the price is known, and else as a share of the cost.
 * @param {Totals} totals
 */
export function saving(totals) {
  if (!totals.baseline_cost) return { figure: '–', tone: '', note: 'no reply yet' };
  const share = 1 - totals.cost / totals.baseline_cost;
  const dollars = totals.dollars_saved;
  const money = dollars && Math.abs(dollars) < 0.01 ? UNDER_A_CENT : DOLLARS;
  return {
    figure: (dollars === null ? PERCENT.format(share) : money.format(dollars)).replace('-', '−'),
    tone: (dollars ?? share) < 0 ? 'bad' : 'good',
    note:
      dollars === null
        ? 'of the cost, after cache effects'
        : `${PERCENT.format(Math.abs(share))} ${share < 0 ? 'more' : 'less'}, after cache effects`,
  };
}

/**
 * @param {HTMLElement} list
 * @param {Totals} totals
 * @param {Tile} last
 */
export function showTiles(list, totals, last) {
  /** @type {Tile[]} */
  const tiles = [
    { label: 'Saved (estimate)', ...saving(totals) },
    { label: 'Tokens sent', figure: count(totals.sent_tokens), note: `against ${count(totals.baseline_tokens)} without pleat` },
    { label: 'Cache hit rate', figure: cacheHits(totals), note: `over ${plural(totals.requests, 'request')}` },
    last,
  ];
  show(list, tiles, ({ label, figure, note, tone = '' }) =>
    html('div', 'card padded', html('dt', {}, label), html('dd', `figure ${tone}`, figure), html('dd', 'muted', note)),
  );
}
