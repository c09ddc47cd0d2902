// The page of one conversation.

import { link, linkToEntry } from './address.js';
import { getOverview, NotFound } from './api.js';
import { BlockTree } from './blocks.js';
import { Chart } from './chart.js';
import { count, moment, plural, Tiles, titleOf } from './figures.js';
import { Hits } from './hits.js';
import { useLive } from './live.js';
import { Transcript } from './transcript.js';
import { useRef } from './vendor/hooks.js';
import { h } from './vendor/preact.js';
import { loading, tab, useTitle } from './widgets.js';

/** @import { Address } from './address.js' */
/** @import { Overview } from './api.js' */

/** @param {Omit<Address, 'path'> & {id: string}} props */
export function ConversationPage({ id, query, visit }) {
  /** The whole id, so that `last` goes on meaning what it meant at first. */
  const known = useRef('');
  const { answer } = useLive(id, async (signal) => {
    const overview = await getOverview(signal, known.current || nameIn(id)).catch((error) => (error instanceof NotFound ? null : Promise.reject(error)));
    if (!overview) return null;
    known.current = overview.id;
    const { edition, streaming } = overview;
    return { overview, version: `${edition} ${streaming && Date.now()}` };
  });
  useTitle(answer ? titleOf(answer.overview) : 'Conversation');
  if (answer === null) return missing(Boolean(known.current));
  if (!answer) return loading();

  const { overview, version } = answer;
  const latest = overview.requests.at(-1);
  const contextNow = {
    label: overview.streaming ? 'Context · replying' : 'Context now',
    figure: latest ? count(latest.context_tokens) : '–',
    note: latest ? `${count(latest.baseline_tokens)} without pleat · ${plural(overview.blocks.length, 'block')}` : 'no reply yet',
  };
  const view = query.view === 'live' || (query.view === 'search' && query.q) ? query.view : 'folded';
  const pane = view === 'search' ? h(Hits, { id: overview.id, query, visit }) : h(Transcript, { key: view, view, overview, version, query, visit });
  return h(
    'div',
    { class: 'stack' },
    header(overview),
    h(Tiles, { totals: overview.totals, last: contextNow }),
    latest && h(Chart, { points: overview.requests, inherited: overview.inherited_requests }),
    h(
      'div',
      { class: 'columns' },
      h(BlockTree, { blocks: overview.blocks }),
      h('section', { class: 'card reader', 'data-list': '' }, toolbar(`/c/${id}`, view, query, visit), pane),
    ),
  );
}

/** Unlike decodeURIComponent, this takes any text. */
const nameIn = (/** @type {string} */ segment) => new URLSearchParams(`name=${segment}`).get('name') ?? '';

/** @param {boolean} wasThere */
const missing = (wasThere) =>
  h(
    'div',
    { class: 'card empty', role: 'status' },
    h('h2', null, wasThere ? 'This conversation has been deleted' : 'There is no such conversation'),
    h('a', { class: 'link', href: '#/' }, 'All conversations'),
  );

/** @param {Overview} conversation */
function header(conversation) {
  const { id, agent, project, model, adapter, upstream, label, started, forked_from, forked_at } = conversation;
  const facts = [agent, project, model, `${adapter} adapter`, upstream, label, `started ${moment(started)}`].filter(Boolean);
  const origin = forked_from && [
    'Forked from ',
    h('a', { class: 'link', href: link(`/c/${forked_from}`) }, forked_from.slice(0, 8)),
    forked_at && [' at ', h('a', { class: 'link', href: linkToEntry(forked_at) }, forked_at)],
    '. The totals count only its own requests.',
  ];
  return h(
    'header',
    null,
    h('h1', null, titleOf(conversation)),
    h('p', { class: 'facts muted' }, h('code', null, id), facts.map((fact) => h('span', null, fact))),
    conversation.paused && h('p', { class: 'bad' }, 'Folding is paused. ', h('code', null, `pleat conversations resume ${id}`), ' ends that.'),
    origin && h('p', { class: 'muted' }, origin),
  );
}

/** @type {(path: string, view: string, query: Address['query'], visit: number) => import('preact').VNode<any>} */
function toolbar(path, view, query, visit) {
  const { open } = query;
  const search = (/** @type {Event & {currentTarget: HTMLFormElement}} */ event) => {
    event.preventDefault();
    const words = String(new FormData(event.currentTarget).get('words')).trim();
    const [, step, block] = /^(?:m(\d{1,9})|b(\d{1,9}))$/i.exec(words) ?? [];
    const name = step ? `m${String(Number(step)).padStart(5, '0')}` : block && `b${Number(block)}`;
    location.hash = name ? linkToEntry(name) : link(path, { view: words && 'search', q: words, open, at: 'start' });
  };
  const within = { view: view === 'live' ? view : undefined, open };
  const isFollowing = query.at === 'end';
  return h(
    'div',
    { class: 'toolbar' },
    h(
      'nav',
      { class: 'tabs', 'aria-label': 'Views' },
      tab('Transcript', link(path, { open, at: 'start' }), view === 'folded'),
      tab('What the model sees', link(path, { view: 'live', open, at: 'start' }), view === 'live'),
    ),
    h(
      'form',
      { role: 'search', onSubmit: search },
      h('input', { key: `${view === 'search' || visit} ${query.q}`, type: 'search', name: 'words', defaultValue: query.q, placeholder: 'Search, or go to m12', 'aria-label': 'Search this conversation' }),
    ),
    h(
      'nav',
      { class: 'ends', 'aria-label': 'Ends of the conversation' },
      h('a', { class: 'button', href: link(path, { ...within, at: 'start' }) }, 'First'),
      h('a', { class: 'button', href: link(path, { ...within, at: 'end' }), 'aria-current': isFollowing, title: 'Go to the end, and stay there as it grows' }, isFollowing ? 'Following' : 'Last'),
    ),
  );
}
