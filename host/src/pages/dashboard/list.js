// The page of all conversations.

import { amend, link, openNames, withToggled } from './address.js';
import { getConversations, getTraffic } from './api.js';
import { cacheHits, count, moment, plural, saving, Tiles, titleOf } from './figures.js';
import { useLive } from './live.js';
import { arrive } from './place.js';
import { useLayoutEffect, useState } from './vendor/hooks.js';
import { h } from './vendor/preact.js';
import { badge, linkToList, loading, Offer, Pager, useTitle } from './widgets.js';

/** @import { Address } from './address.js' */
/** @import { Conversation, Listing, Refusal } from './api.js' */
/** @typedef {Listing & {words?: string, isHeld?: boolean}} Shown */

const PAGE_SIZE = 50;
const SORTS = { tokens: 'Tokens sent', cache: 'Cache hits', folds: 'Folds', saving: 'Saving', updated: 'Last active' };

/** @param {Omit<Address, 'path'>} props */
export function ListPage({ query, visit }) {
  const { q, sort = 'updated', order = 'descending', offset } = query;
  const [updates, setUpdates] = useState(0);
  /** @type {(signal: AbortSignal, shown: Shown | undefined) => Promise<Shown>} */
  const load = async (signal, shown) => {
    const listing = { ...(await getConversations(signal, { q, sort, order, offset, limit: PAGE_SIZE, forks: 'nested' })), words: q };
    return shown && isBeingRead() ? inOrderOf(shown, listing) : listing;
  };
  const listed = useLive(JSON.stringify([q, sort, order, offset, visit, updates]), load);
  const { answer: traffic } = useLive('traffic', getTraffic);
  const listing = listed.answer;
  useTitle('Conversations');
  useLayoutEffect(() => void (listed.isCurrent && traffic && arrive()));
  if (!listing || !traffic) return loading();

  const reasons = Object.entries(traffic.not_folded);
  const notFolded = {
    label: 'Requests not folded',
    figure: count(reasons.reduce((sum, [, requests]) => sum + requests, 0)),
    note: ['since pleat started', ...reasons.map(([reason, requests]) => `${requests}: ${reason}`)].join(' · '),
  };
  const search = h('input', {
    type: 'search',
    placeholder: 'Search titles, projects, agents and ids',
    'aria-label': 'Search the conversations',
    value: q ?? '',
    onInput: (/** @type {{currentTarget: HTMLInputElement}} */ event) => amend({ q: event.currentTarget.value, offset: 0 }),
  });
  const table = h(
    'section',
    { class: 'card', 'data-list': '' },
    h('div', { class: 'bar-of-tools' }, search, h('span', { class: 'muted', role: 'status' }, plural(listing.total, 'conversation'))),
    h('table', null, h('thead', null, headings(sort, order)), h('tbody', null, listing.conversations.map(row))),
    listing.total === 0 && h('p', { class: 'empty' }, `No conversation matches “${listing.words}”.`),
    h(Pager, { offset: listing.offset, size: PAGE_SIZE, total: listing.total }),
  );
  return h(
    'div',
    { class: 'stack' },
    h('h1', null, 'Conversations'),
    h(Tiles, { totals: listing.totals, last: notFolded }),
    traffic.refusals.map(notice),
    listing.total === 0 && !listing.words ? welcome() : table,
    listing.isHeld && h(Offer, { text: 'The list has changed.', onAccept: () => setUpdates(updates + 1) }),
  );
}

const isBeingRead = () => scrollY > 0 || Boolean(String(getSelection()) || document.querySelector('tbody:is(:hover, :focus-within)'));

/**
 * The new figures, in the rows that are shown.
 * @type {(shown: Shown, fresh: Shown) => Shown}
 */
function inOrderOf(shown, fresh) {
  if (shown.conversations.every(({ id }, index) => fresh.conversations[index]?.id === id)) return fresh;
  const conversations = shown.conversations.map((old) => ({ ...(fresh.conversations.find(({ id }) => id === old.id) ?? old), nested: old.nested }));
  return { ...fresh, conversations, isHeld: true };
}

/** @type {(sort: string, order: string) => import('preact').VNode<any>} */
function headings(sort, order) {
  const sortable = Object.entries(SORTS).map(([key, label]) => {
    const href = linkToList({ sort: key, order: key === sort && order === 'descending' ? 'ascending' : undefined });
    const way = order === 'ascending' ? order : 'descending';
    return h('th', { scope: 'col', 'aria-sort': key === sort ? way : undefined }, h('a', { href }, label));
  });
  return h('tr', null, h('th', { scope: 'col' }, 'Conversation'), sortable);
}

/** @param {Conversation} conversation */
function row(conversation) {
  const { id, totals, forked_from, nested } = conversation;
  const saved = saving(totals);
  const share = `${Math.min(100, (100 * totals.sent_tokens) / (totals.baseline_tokens || 1))}%`;
  const facts = [conversation.agent, conversation.project.match(/[^/\\]+(?=[/\\]*$)/)?.[0], conversation.model, id.slice(0, 8), forked_from && `forked from ${forked_from.slice(0, 8)}, ${moment(conversation.started)}`];
  /** @type {(text: string) => import('preact').VNode<any>} */
  const unit = (text) => h('span', { class: 'unit' }, text);
  return h(
    'tr',
    { key: id, class: nested ? 'nested' : undefined, 'data-place': id },
    h(
      'td',
      null,
      h('a', { class: 'title', href: link(`/c/${id}`) }, forked_from && badge('fork'), titleOf(conversation)),
      h('div', { class: 'muted' }, facts.filter(Boolean).join(' · ')),
    ),
    h(
      'td',
      { title: 'Sent, and what would have been sent without pleat' },
      count(totals.sent_tokens),
      h('span', { class: 'muted' }, ` vs ${count(totals.baseline_tokens)}`),
      unit(' tokens'),
      h('div', { class: 'share', style: { '--share': share } }),
    ),
    h('td', null, cacheHits(totals), unit(' cached')),
    h('td', null, totals.folds, unit(totals.folds === 1 ? ' fold' : ' folds')),
    h('td', { class: saved.tone }, saved.figure, ' ', h('div', { class: 'muted' }, saved.note)),
    h('td', { class: 'muted' }, moment(conversation.updated)),
  );
}

/** @param {Refusal} refusal */
function notice({ time, sentence, report }) {
  const name = `refusal-${time}`;
  const toggle = (/** @type {Event} */ event) => {
    event.preventDefault();
    amend({ open: withToggled(name) });
  };
  return h(
    'details',
    { key: sentence, class: 'card refusal', open: openNames().includes(name) },
    h('summary', { onClick: toggle }, h('span', null, `${sentence} `, h('span', { class: 'muted' }, moment(time)))),
    h('p', { class: 'muted' }, 'For a bug report. It holds no text of any conversation.'),
    h('code', null, report),
  );
}

const welcome = () =>
  h(
    'div',
    { class: 'card empty' },
    h('h2', null, 'No conversations yet'),
    h('p', null, 'Start your agent through pleat, and its work shows up here.'),
    h('code', null, 'pleat run claude'),
    h('p', null, 'Or put this proxy in front of a client’s base URL:'),
    h('code', null, `${location.origin}/https://api.anthropic.com`),
  );
