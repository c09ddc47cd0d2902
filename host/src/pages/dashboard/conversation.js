// The page of one conversation.

import { getHits, getOverview } from './api.js';
import { chart } from './chart.js';
import { badge, html, markCurrent, show } from './dom.js';
import { entryList, sizeOf } from './entries.js';
import { count, moment, plural, showTiles } from './figures.js';
import { titleOf } from './list.js';

/** @import { Block, Overview } from './api.js' */
/** @import { Panel } from './dom.js' */

const DEEPEST_INDENT = 5;

/**
 * @param {string} id
 * @returns {Panel & {select: (view: string, argument: string) => void}}
 */
export function conversationPage(id) {
  const home = `#/c/${id}`;
  const heading = html('div');
  const tiles = html('dl', 'tiles');
  const sizes = chart();
  const tree = html('ol');
  const noBlocks = html('p', 'muted', 'Nothing is folded yet. pleat asks the model to fold once that would pay.');
  const tabs = { transcript: html('a', { href: home }, 'Transcript'), live: html('a', { href: `${home}/live` }, 'What the model sees') };
  const words = html('input', { type: 'search', placeholder: 'Search, folded text too', 'aria-label': 'Search this conversation' });
  const search = html('form', { role: 'search' }, words);
  search.onsubmit = (event) => {
    event.preventDefault();
    location.hash = words.value.trim() ? `${home}/search/${encodeURIComponent(words.value)}` : home;
  };
  const slot = html('div');
  const reader = html('section', 'card', html('div', 'tabs', html('nav', { 'aria-label': 'Views' }, ...Object.values(tabs)), search), slot);
  const blocks = html('aside', 'card padded blocks', html('h2', {}, 'Blocks'), tree, noBlocks);
  const element = html('div', { class: 'stack', hidden: '' }, heading, tiles, sizes.element, html('div', 'columns', blocks, reader));

  /** @type {Panel} */
  let pane;
  /** What the pane was last brought up to date with. */
  let seen = '';

  /** @type {(view: string, argument: string) => void} */
  function select(view, argument) {
    markCurrent(tabs.transcript, view !== 'live' && view !== 'search');
    markCurrent(tabs.live, view === 'live');
    if (view === 'search') words.value = argument;
    pane = paneFor(id, view, argument);
    seen = '';
    slot.replaceChildren(pane.element);
    if (view === 'at') reader.scrollIntoView({ block: 'nearest' });
  }

  async function refresh() {
    const shown = pane;
    const overview = await getOverview(id);
    const state = JSON.stringify([overview.updated, overview.live_length, overview.totals, overview.streaming]);
    if (shown !== pane || (state === seen && !overview.streaming)) return;
    element.hidden = false;
    const { requests, blocks, ...facts } = overview;
    show(heading, [facts], header);
    const latest = requests.at(-1);
    showTiles(tiles, overview.totals, {
      label: 'Context now',
      figure: latest ? count(latest.context_tokens) : '–',
      note: latest ? `${count(latest.baseline_tokens)} without pleat · ${plural(blocks.length, 'block')}` : 'no reply yet',
    });
    sizes.update(requests);
    show(tree, inTreeOrder(blocks), ({ block, depth }) => treeItem(home, block, depth));
    noBlocks.hidden = blocks.length > 0;
    await shown.refresh();
    if (shown === pane) seen = state;
  }
  return { element, refresh, select };
}

/** @type {(id: string, view: string, argument: string) => Panel} */
function paneFor(id, view, argument) {
  if (view === 'live') return entryList(id, { view: 'live' });
  if (view === 'search') return hitList(id, argument);
  if (view !== 'at') return entryList(id, { view: 'folded' });
  return entryList(id, argument.startsWith('b') ? { view: 'transcript', limit: 1 } : { view: 'transcript' }, argument);
}

/** @param {Omit<Overview, 'requests' | 'blocks'>} conversation */
function header(conversation) {
  const { id, model, adapter, upstream, label, started, forked_from, streaming } = conversation;
  const facts = [model, `${adapter} adapter`, upstream, label, `started ${moment(started)}`].filter(Boolean);
  return html(
    'header',
    {},
    html('h1', {}, titleOf(conversation)),
    html(
      'p',
      'facts muted',
      html('code', {}, id),
      ...facts.map((fact) => html('span', {}, fact)),
      forked_from && html('a', { class: 'link', href: `#/c/${forked_from}` }, `fork of ${forked_from.slice(0, 8)}`),
      streaming && badge('streaming', 'good'),
    ),
  );
}

/**
 * Each block followed by those under it. Not recursive, since a tree can be thousands deep.
 * @param {Block[]} blocks
 */
function inTreeOrder(blocks) {
  const latestFirst = blocks.toSorted((a, b) => Number(b.first?.slice(1)) - Number(a.first?.slice(1)));
  const children = Map.groupBy(latestFirst, (block) => block.parent);
  /** @type {(parent: string | null, depth: number) => {block: Block, depth: number}[]} */
  const under = (parent, depth) => (children.get(parent) ?? []).map((block) => ({ block, depth }));
  const ordered = [];
  const waiting = under(null, 0);
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    ordered.push(next);
    waiting.push(...under(next.block.id, next.depth + 1));
  }
  return ordered;
}

/** @type {(home: string, block: Block, depth: number) => HTMLElement} */
function treeItem(home, block, depth) {
  const link = html(
    'a',
    { href: `${home}/at/${block.id}` },
    html('code', 'name', block.id),
    html('span', 'one-line', block.topic || `${block.first}–${block.last}`),
    html('span', 'muted', sizeOf(block)),
  );
  const item = html('li', { class: depth ? 'nested' : '', 'aria-level': depth + 1 }, link);
  item.style.setProperty('--depth', String(Math.min(depth, DEEPEST_INDENT)));
  return item;
}

/** @type {(id: string, words: string) => Panel} */
function hitList(id, words) {
  const element = html('ol', 'hits', html('li', 'empty', 'Searching…'));
  // Only letters and digits reach the pattern.
  const pattern = new RegExp(`(${words.match(/[\p{L}\p{N}]+/gu)?.join('|')})`, 'iu');
  /** @type {(excerpt: string) => (string | HTMLElement)[]} */
  const marked = (excerpt) => excerpt.split(pattern).map((piece, index) => (index % 2 ? html('mark', {}, piece) : piece));
  async function refresh() {
    const { hits } = await getHits(id, words);
    show(element, hits, ({ target, block, excerpt }) => {
      const place = html('div', 'facts', html('code', 'name', target), block && html('span', 'muted', `folded in ${block}`));
      return html('li', {}, html('a', { href: `#/c/${id}/at/${target}` }, place, ...marked(excerpt)));
    });
    if (hits.length === 0) element.append(html('li', 'empty', `Nothing matches “${words}”.`));
  }
  return { element, refresh };
}
