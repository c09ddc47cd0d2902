// The page of adapters.

import { getAdapters } from './api.js';
import { badge, html, show } from './dom.js';
import { moment, plural } from './figures.js';

/** @import { Adapter } from './api.js' */
/** @import { Child, Panel } from './dom.js' */

/** @returns {Panel} */
export function adaptersPage() {
  const cards = html('div', 'adapters');
  const advice = html('p', 'muted', 'NAME.wasm in the adapter folder adds or replaces one while pleat runs.');
  return {
    element: html('div', 'stack', html('header', {}, html('h1', {}, 'Adapters'), advice), cards),
    refresh: async () => show(cards, (await getAdapters()).adapters, card),
  };
}

/** @type {(digest: string | null) => Child} */
const short = (digest) => digest && html('code', { title: digest }, digest.slice(0, 12));

/** @param {Adapter} adapter */
function card(adapter) {
  const withheld = adapter.withheld_routes.map(({ route, owner }) => `${route} (belongs to ${owner})`);
  /** @type {[string, Child][]} */
  const facts = [
    ['Version', adapter.version && `${adapter.version}, ${adapter.source === 'file' ? 'from a file' : 'built in'}`],
    ['Digest', short(adapter.digest)],
    ['Routes', html('code', {}, [...adapter.routes, ...withheld].join(', ') || '–')],
    ['Served', `${plural(adapter.successes, 'request')}, ${plural(adapter.faults, 'fault')}`],
  ];
  const changes = adapter.history.toReversed().map(({ unix_ms, event, detail }) => {
    const tone = event === 'rejected' || event === 'rolled-back' ? 'bad' : '';
    return html('li', 'facts muted', html('span', {}, moment(unix_ms)), badge(event, tone), html('span', {}, detail));
  });
  return html(
    'article',
    'card padded adapter',
    html('header', 'facts', html('h2', {}, adapter.name), badge(adapter.health, adapter.health === 'ok' ? 'good' : 'bad')),
    adapter.last_error && html('p', 'bad', adapter.last_error),
    html('dl', {}, ...facts.flatMap(([name, value]) => [html('dt', 'muted', name), html('dd', {}, value ?? '–')])),
    adapter.shadow && shadow(adapter.shadow),
    changes.length > 0 && html('section', {}, html('h3', {}, 'Reloads, the latest first'), html('ol', {}, ...changes)),
  );
}

/** @param {NonNullable<Adapter['shadow']>} report */
function shadow({ of, compared, differed, skipped, differences }) {
  return html(
    'section',
    {},
    html('h3', {}, `Shadowing ${of}`),
    html('p', {}, `Differed in ${differed} of ${plural(compared, 'exchange')}; ${skipped} skipped.`),
    html('ul', {}, ...differences.map((difference) => html('li', {}, html('code', {}, difference)))),
  );
}
