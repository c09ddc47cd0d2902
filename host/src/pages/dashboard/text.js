// A conversation's text, with the words of a search marked in it.

import { useRef } from './vendor/hooks.js';
import { h } from './vendor/preact.js';

/**
 * Matches the whole of `query`, or any of its words. Only letters and digits reach the pattern.
 * @param {string | undefined} query
 */
export function patternOf(query) {
  const words = query?.match(/[\p{L}\p{N}]+/gu);
  if (!words) return undefined;
  // A word as short as "a" would be marked inside all others.
  const alone = words.map((word) => (/^[a-z]{1,3}$/i.test(word) ? `\\b${word}\\b` : word));
  return new RegExp(`(${[words.length > 1 ? words.join('[^\\p{L}\\p{N}]+') : words[0], ...alone].join('|')})`, 'iu');
}

/**
 * What is added to the text becomes a node of its own, since changing a node drops a selection in it.
 * @param {{text: string, pattern?: RegExp}} props
 */
export function Text({ text, pattern }) {
  const pieces = useRef([text]);
  const shown = pieces.current.join('');
  if (text !== shown) pieces.current = text.startsWith(shown) && !pattern ? [...pieces.current, text.slice(shown.length)] : [text];
  if (!pattern) return pieces.current;
  return text.split(pattern).map((piece, index) => (index % 2 ? h('mark', null, piece) : piece));
}
