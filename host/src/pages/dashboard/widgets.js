// Small pieces that several pages use.

import { address, link } from './address.js';
import { useLayoutEffect } from './vendor/hooks.js';
import { h } from './vendor/preact.js';

/** @import { Changes } from './address.js' */

/** @type {(text: string, tone?: '' | 'good' | 'bad', title?: string) => import('preact').VNode<any>} */
export const badge = (text, tone = '', title = undefined) => h('span', { class: `badge ${tone}`, title }, text);

/** @type {(text: string, href: string, isCurrent: boolean) => import('preact').VNode<any>} */
export const tab = (text, href, isCurrent) => h('a', { href, 'aria-current': isCurrent ? 'page' : undefined }, text);

export const loading = () => h('p', { class: 'empty' }, 'Loading…');

/** @param {string} title */
export function useTitle(title) {
  useLayoutEffect(() => void (document.title = `${title} · pleat`), [title]);
}

/**
 * Leads to the top of this page's list, as `changes` would have it.
 * @param {Changes} changes
 */
export function linkToList(changes) {
  const { path, query } = address.get();
  return link(path, { ...query, offset: 0, at: 'start', y: 0, ...changes });
}

/**
 * Nothing while one page has all the entries.
 * @param {{offset: number, size: number, total: number}} props
 */
export function Pager({ offset, size, total }) {
  if (offset === 0 && total <= size) return null;
  const [end, last] = [Math.min(offset + size, total), Math.max(0, Math.ceil(total / size) - 1) * size];
  const targets = { First: 0, Previous: Math.max(0, Math.min(last, offset - size)), Next: Math.min(last, end), Last: last };
  const range = offset < total ? `${(offset + 1).toLocaleString('en')}–${end.toLocaleString('en')}` : 'Past the end';
  return h(
    'nav',
    { class: 'pager', 'aria-label': 'Pages of this list' },
    h('span', { class: 'muted' }, `${range} of ${total.toLocaleString('en')}`),
    Object.entries(targets).map(([label, to]) => h('a', { class: 'button', href: to === offset ? undefined : linkToList({ offset: to }) }, label)),
  );
}

/**
 * Offers an update that would have taken away or moved what is being read.
 * @param {{text: string, onAccept: () => void}} props
 */
export function Offer({ text, onAccept }) {
  return h('p', { class: 'offer', role: 'status' }, text, h('button', { type: 'button', onClick: onAccept }, 'Update'));
}
