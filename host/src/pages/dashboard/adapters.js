// The page of adapters.

import { getAdapters } from './api.js';
import { moment, plural } from './figures.js';
import { useLive } from './live.js';
import { arrive } from './place.js';
import { useLayoutEffect } from './vendor/hooks.js';
import { h } from './vendor/preact.js';
import { badge, loading, useTitle } from './widgets.js';

/** @import { ComponentChild } from 'preact' */
/** @import { Adapter } from './api.js' */

export function AdaptersPage() {
  const { answer } = useLive('adapters', getAdapters);
  useTitle('Adapters');
  useLayoutEffect(() => answer && arrive());
  const advice = h('p', { class: 'muted' }, 'Each speaks one model API. ', h('code', null, 'pleat adapter install'), ' adds or replaces one while pleat runs.');
  const cards = answer ? h('div', { class: 'adapters' }, answer.adapters.map(card)) : loading();
  return h('div', { class: 'stack' }, h('header', null, h('h1', null, 'Adapters'), advice), cards);
}

/** @param {Adapter} adapter */
function card(adapter) {
  const { name, version, digest, health } = adapter;
  const withheld = adapter.withheld_routes.map(({ route, owner }) => `${route} (belongs to ${owner})`);
  /** @type {[string, ComponentChild][]} */
  const facts = [
    ['Version', version && `${version}, ${adapter.source === 'file' ? 'from a file' : 'built in'}`],
    ['Digest', digest && h('code', { title: digest }, digest.slice(0, 12))],
    ['Routes', h('code', null, [...adapter.routes, ...withheld].join(', ') || '–')],
    ['Served', `${plural(adapter.successes, 'request')}, ${plural(adapter.faults, 'fault')}`],
  ];
  const changes = adapter.history.toReversed().map(({ unix_ms, event, detail }) => {
    const tone = event === 'rejected' || event === 'rolled-back' ? 'bad' : '';
    return h('li', { key: `${unix_ms} ${event}`, class: 'facts muted' }, h('span', null, moment(unix_ms)), badge(event, tone), h('span', null, detail));
  });
  return h(
    'article',
    { key: name, class: 'card padded adapter', 'data-place': name },
    h('header', { class: 'facts' }, h('h2', null, name), badge(health, health === 'ok' ? 'good' : 'bad')),
    adapter.last_error && h('p', { class: 'bad' }, adapter.last_error),
    h('dl', null, facts.map(([name, value]) => [h('dt', { class: 'muted' }, name), h('dd', null, value ?? '–')])),
    adapter.shadow && shadow(adapter.shadow),
    changes.length > 0 && h('section', null, h('h3', null, 'Reloads, the latest first'), h('ol', null, changes)),
  );
}

/** @param {NonNullable<Adapter['shadow']>} report */
function shadow({ of, compared, differed, skipped, differences }) {
  return h(
    'section',
    null,
    h('h3', null, `Shadowing ${of}`),
    h('p', null, `Differed in ${differed} of ${plural(compared, 'exchange')}; ${skipped} skipped.`),
    h('ul', null, differences.map((difference) => h('li', null, h('code', null, difference)))),
  );
}
