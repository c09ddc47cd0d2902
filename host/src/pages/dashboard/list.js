// The page of all conversations.

import { getConversations, getTraffic } from './api.js';
import { html, pager, show } from './dom.js';
import { cacheHits, count, moment, saving, showTiles } from './figures.js';

/** @import { Conversation, Refusal } from './api.js' */
/** @import { Panel } from './dom.js' */

const PAGE_SIZE = 50;
const HEADINGS = ['Conversation', 'Tokens sent / without pleat', 'Cache hits', 'Folds', 'Estimate', 'Last active'];

/** @type {(conversation: Conversation) => string} */
export const titleOf = (conversation) => conversation.title || conversation.label || conversation.id;

/**
 * @param {() => void} refreshNow
 * @returns {Panel}
 */
export function listPage(refreshNow) {
  let offset = 0;
  const pages = pager(PAGE_SIZE, (to) => {
    offset = to;
    refreshNow();
  });
  const tiles = html('dl', 'tiles');
  const refusals = html('div', { class: 'stack', hidden: '' });
  const rows = html('tbody');
  const head = html('thead', {}, html('tr', {}, ...HEADINGS.map((heading) => html('th', { scope: 'col' }, heading))));
  const table = html('div', { class: 'card scroller', hidden: '' }, pages.element, html('table', {}, head, rows));
  const welcome = html(
    'div',
    { class: 'card empty', hidden: '' },
    html('h2', {}, 'No conversations yet'),
    html('p', {}, 'Start your agent through pleat, and its work shows up here.'),
    html('code', {}, 'pleat run claude'),
    html('p', {}, 'Or put this proxy in front of a client’s base URL:'),
    html('code', {}, `${location.origin}/https://api.anthropic.com`),
  );

  async function refresh() {
    const asked = offset;
    const [listing, traffic] = await Promise.all([getConversations({ offset, limit: PAGE_SIZE }), getTraffic()]);
    if (asked !== offset) return;
    const reasons = Object.entries(traffic.not_folded);
    showTiles(tiles, listing.totals, {
      label: 'Requests not folded',
      figure: count(reasons.reduce((sum, [, requests]) => sum + requests, 0)),
      note: ['since pleat started', ...reasons.map(([reason, requests]) => `${requests}: ${reason}`)].join(' · '),
    });
    show(refusals, traffic.refusals, notice);
    refusals.hidden = traffic.refusals.length === 0;
    show(rows, listing.conversations, row);
    pages.update(offset, listing.total);
    table.hidden = listing.total === 0;
    welcome.hidden = !table.hidden;
  }
  return { element: html('div', 'stack', html('h1', {}, 'Conversations'), tiles, refusals, table, welcome), refresh };
}

/** @param {Refusal} refusal */
function notice({ time, sentence, report }) {
  return html(
    'details',
    'card refusal',
    html('summary', {}, `${sentence} `, html('span', 'muted', moment(time))),
    html('p', 'muted', 'For a bug report. It holds no text of any conversation.'),
    html('code', {}, report),
  );
}

/** @param {Conversation} conversation */
function row(conversation) {
  const { totals } = conversation;
  const saved = saving(totals);
  const bar = html('div', 'bar');
  bar.style.setProperty('--share', `${Math.min(100, (100 * totals.sent_tokens) / (totals.baseline_tokens || 1))}%`);
  const facts = [conversation.id.slice(0, 8), conversation.model, conversation.forked_from && 'fork', conversation.label];
  return html(
    'tr',
    {},
    html(
      'td',
      {},
      html('a', { class: 'one-line', href: `#/c/${conversation.id}` }, titleOf(conversation)),
      html('div', 'muted one-line', facts.filter(Boolean).join(' · ')),
    ),
    html('td', {}, count(totals.sent_tokens), html('span', 'muted', ` / ${count(totals.baseline_tokens)}`), bar),
    html('td', {}, cacheHits(totals)),
    html('td', {}, String(totals.folds)),
    html('td', saved.tone, saved.figure, html('div', 'muted', saved.note)),
    html('td', 'muted', moment(conversation.updated)),
  );
}
