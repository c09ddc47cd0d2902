// The tree of a conversation's blocks.

import { address, link, linkToEntry, openNames } from './address.js';
import { rangesOf, sizeOf } from './figures.js';
import { h } from './vendor/preact.js';

/** @import { Block } from './api.js' */

const DEEPEST_INDENT = 5;

/** @param {{blocks: Block[]}} props */
export function BlockTree({ blocks }) {
  const { path, query } = address.get();
  const item = (/** @type {{block: Block, depth: number}} */ { block, depth }) =>
    h(
      'li',
      { key: block.id, class: depth ? 'nested' : undefined, 'aria-level': depth + 1, style: { '--depth': String(Math.min(depth, DEEPEST_INDENT)) } },
      h(
        'a',
        { href: linkToEntry(block.id), title: block.topic, 'aria-current': block.id === query.show },
        h('code', { class: 'name' }, block.id),
        h('span', { class: 'one-line' }, block.topic || rangesOf(block)),
        h('span', { class: 'muted' }, sizeOf(block)),
      ),
    );
  const closeAll = h('a', { class: openNames().length > 0 ? 'muted link' : 'muted unseen', href: link(path, { at: 'start' }) }, 'Close all');
  return h(
    'aside',
    { class: 'card padded blocks' },
    h('header', null, h('h2', null, 'Blocks'), closeAll),
    h('ol', null, inTreeOrder(blocks).map(item)),
    blocks.length === 0 && h('p', { class: 'muted' }, 'Nothing is folded yet. pleat asks the model to fold once that would pay.'),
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
