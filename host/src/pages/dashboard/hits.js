// What a search finds in one conversation. The hits stay as they are while it goes on.

import { linkToEntry } from './address.js';
import { getHits } from './api.js';
import { moment, plural } from './figures.js';
import { useLive } from './live.js';
import { arrive } from './place.js';
import { patternOf, Text } from './text.js';
import { useLayoutEffect } from './vendor/hooks.js';
import { h } from './vendor/preact.js';
import { linkToList, Pager, tab } from './widgets.js';

/** @import { Address } from './address.js' */
/** @import { Hit } from './api.js' */

const PAGE_SIZE = 30;
const ORDERS = { best: 'Best', newest: 'Newest', oldest: 'Oldest' };

/** @param {Omit<Address, 'path'> & {id: string}} props */
export function Hits({ id, query, visit }) {
  const { q, order = 'best', offset } = query;
  const load = async (/** @type {AbortSignal} */ signal) => ({ ...(await getHits(signal, id, { q, order, offset, limit: PAGE_SIZE })), words: q });
  const { answer, isCurrent } = useLive(JSON.stringify([q, order, offset, visit]), load, 'once');
  useLayoutEffect(() => void (isCurrent && arrive()));
  if (!answer) return h('p', { class: 'empty' }, 'Searching…');

  const { words, total, loose, hits } = answer;
  if (total === 0) return h('p', { class: 'empty', role: 'status' }, `Nothing matches “${words}”.`);
  const pattern = patternOf(words);
  const item = (/** @type {Hit} */ { target, block, time, speaker, excerpt }) => {
    const facts = [speaker, moment(time), block && `folded in ${block}`].filter(Boolean).join(' · ');
    const heading = h('div', { class: 'facts' }, h('code', { class: 'name' }, target), h('span', { class: 'muted' }, facts));
    return h('li', { key: target, 'data-place': target }, h('a', { href: linkToEntry(target, words) }, heading, h(Text, { text: excerpt, pattern })));
  };
  const found = loose ? `Nothing has all the words. The closest ${plural(total, 'hit')}:` : plural(total, 'hit');
  const orders = Object.entries(ORDERS).map(([key, label]) => tab(label, linkToList({ order: key }), key === order));
  return h(
    'div',
    { 'aria-busy': !isCurrent },
    h('div', { class: 'bar-of-tools' }, h('span', { role: 'status' }, found), h('nav', { class: 'choices', 'aria-label': 'Order' }, orders)),
    h('ol', { class: 'hits' }, hits.map(item)),
    h(Pager, { offset: answer.offset, size: PAGE_SIZE, total }),
  );
}
