// The rows of a transcript: steps with their parts, and blocks.

import { linkToEntry, openNames } from './address.js';
import { count, moment, rangesOf, sizeOf } from './figures.js';
import { Text } from './text.js';
import { h } from './vendor/preact.js';
import { badge } from './widgets.js';

/** @import { BlockEntry, Part, Step } from './api.js' */

/**
 * @typedef {object} RowProps
 * @property {boolean} isSought A link or a search has led to it.
 * @property {RegExp} [pattern] What to mark.
 * @property {(name: string, row: string) => void} onToggle
 */

const CAPTIONS = { text: '', reminder: 'reminder', reasoning: 'reasoning', call: 'call', result: 'result', image: 'image', other: 'other content', note: 'note' };
const PREVIEW_CHARACTERS = 200;

/** @param {RowProps & {block: BlockEntry, isOpen: boolean | undefined}} props `isOpen` is undefined where it cannot open. */
export function BlockRow({ block, isOpen, isSought, pattern, onToggle }) {
  const { id, topic, parent } = block;
  const heading = [h('code', { class: 'name' }, id), h('b', null, h(Text, { text: topic || 'Summary', pattern }))];
  const opener =
    isOpen === undefined
      ? h('a', { class: 'opener', href: linkToEntry(id), title: 'Open it in the transcript' }, heading)
      : h('button', { class: 'opener', type: 'button', 'aria-expanded': isOpen, onClick: () => onToggle(id, id) }, heading);
  const facts = [parent && `in ${parent}`, rangesOf(block), sizeOf(block)].filter(Boolean).join(' · ');
  return h(
    'article',
    { class: classes({ block: true, folded: parent, closed: isOpen === false, sought: isSought }), 'data-place': id, tabindex: -1 },
    h('header', null, opener, block.mechanical && badge('written by pleat'), h('span', { class: 'muted' }, facts)),
    h('p', { class: 'said', dir: 'auto' }, h(Text, { text: block.summary, pattern })),
  );
}

/** @param {RowProps & {step: Step, beginsFork: boolean}} props */
export function StepRow({ step, beginsFork, isSought, pattern, onToggle }) {
  const { ref, role, block } = step;
  const open = openNames();
  const parts = namedParts(step);
  const isCut = parts.some(([name, part]) => part.omitted_bytes && (part.type === 'text' || open.includes(name)));
  const facts = h(
    'div',
    { class: 'sizes muted' },
    h('span', null, `${count(step.tokens)} tokens`),
    step.hidden_tokens > 0 && h('span', { title: 'What passed only between pleat and the model' }, `+ ${count(step.hidden_tokens)} hidden`),
    step.streaming && badge('streaming', 'good'),
    step.pinned && badge('pinned', 'good', 'It stays in the model’s view'),
    step.cleared && badge('dropped', '', 'The agent no longer sends this step'),
    step.clipped_to_bytes !== null && badge('clipped', '', 'The model sees only the ends of its results'),
  );
  return h(
    'article',
    { class: classes({ step: true, [role]: true, folded: block, sought: isSought }), 'data-place': ref, tabindex: -1 },
    beginsFork && h('p', { class: 'fork-line' }, 'This fork begins here'),
    h('div', { class: 'label muted' }, h('a', { href: linkToEntry(ref), title: moment(step.time) }, h('code', null, ref)), block && h('span', null, block)),
    h(
      'div',
      { class: 'parts' },
      role !== 'assistant' && h('h3', null, role === 'user' ? 'User' : 'System'),
      parts.map(([name, part]) => h(PartView, { key: name, part, pattern, isOpen: open.includes(name), onToggle: () => onToggle(name, ref) })),
      isCut && h('button', { type: 'button', onClick: () => onToggle(ref, ref) }, 'Show all of it'),
    ),
    facts,
  );
}

/** @param {{part: Part, isOpen: boolean, pattern?: RegExp, onToggle: () => void}} props */
function PartView({ part, isOpen, pattern, onToggle }) {
  const ending = part.omitted_bytes ? '…' : null;
  if (part.type === 'text') return h('p', { class: 'said', dir: 'auto' }, h(Text, { text: part.text, pattern }), ending);
  const fields = part.type === 'call' ? fieldsOf(part.text) : undefined;
  const isNamed = part.type === 'call' || part.type === 'note';
  const toggle = (/** @type {Event} */ event) => {
    event.preventDefault();
    onToggle();
  };
  const summary = h(
    'summary',
    { onClick: toggle },
    h('b', { class: 'one-line' }, (isNamed && part.name) || (part.is_error ? 'failed' : CAPTIONS[part.type])),
    part.hidden && part.type !== 'result' && badge('hidden', 'good', 'It passed between pleat and the model; the agent never saw it'),
    part.images?.map((image) => badge(image.media_type || 'linked image')),
    h('code', { class: 'one-line' }, (fields?.map(([, value]) => value).join(' · ') ?? part.text).slice(0, PREVIEW_CHARACTERS)),
  );
  const content = () => fields?.map(([key, text]) => h('div', null, h('b', null, `${key}: `), h(Text, { text, pattern }))) ?? h(Text, { text: part.text, pattern });
  return h('details', { class: classes({ part: true, failed: part.is_error }), open: isOpen }, summary, isOpen && h('pre', null, content(), ending));
}

/**
 * A call's arguments, so that a command or a patch reads as it was written. Nothing if they are not an
 * object, or hold a number too long to be read exactly.
 * @type {(json: string) => [string, string][] | undefined}
 */
function fieldsOf(json) {
  if (!json.startsWith('{') || /[:,[]\s*-?[\d.]{16}/.test(json)) return undefined;
  try {
    return Object.entries(JSON.parse(json)).map(([key, value]) => [key, typeof value === 'string' ? value : JSON.stringify(value, null, 2)]);
  } catch {
    return undefined;
  }
}

/**
 * Each part with its name in the address: `m00012.result`, `m00012.result2`. Parts are counted by kind,
 * since a reply gains hidden ones in front while it streams.
 * @type {(step: Step) => [string, Part][]}
 */
function namedParts({ ref, parts }) {
  /** @type {Record<string, number>} */
  const seen = {};
  return parts.map((part) => {
    const kind = (part.hidden ? 'hidden-' : '') + part.type;
    seen[kind] = (seen[kind] ?? 0) + 1;
    return [`${ref}.${kind}${seen[kind] > 1 ? seen[kind] : ''}`, part];
  });
}

/**
 * The names of the parts that must be opened to show a match.
 * @type {(step: Step, pattern: RegExp) => string[]}
 */
export const partsWith = (step, pattern) => namedParts(step).flatMap(([name, part]) => (part.type !== 'text' && pattern.test(part.text) ? [name] : []));

/** @type {(flags: Record<string, unknown>) => string} */
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(' ');
