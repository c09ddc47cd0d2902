// The address holds all that the reader has chosen, so a reload, a copy and Back lead to the same place.
//
//   #/?q=WORDS&sort=folds&order=ascending&offset=50
//   #/c/ID?view=live&open=b1,m00012.result&show=m00012&q=WORDS
//   #/c/ID?view=search&q=WORDS&order=newest&offset=30
//   #/adapters
//
// On any page, `at` and `y` say how far it is scrolled: see place.js.

import { shared } from './shared.js';

/** @typedef {Record<string, string | number | undefined>} Changes */

/**
 * @typedef {object} Address
 * @property {string} path
 * @property {Record<string, string | undefined>} query
 * @property {number} visit Counts the links followed, and each Back and Forward.
 */

/** @type {(visit: number) => Address} */
function read(visit) {
  const [path, ...rest] = location.hash.slice(1).split('?');
  return { path: path || '/', query: Object.fromEntries(new URLSearchParams(rest.join('?'))), visit };
}

export const address = shared(read(0));
window.addEventListener('popstate', () => address.set(read(address.get().visit + 1)));

/** @type {(query: Changes) => URLSearchParams} */
export const parameters = (query) => new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));

/** @type {(path: string, query?: Changes) => string} */
export function link(path, query = {}) {
  const text = String(parameters(query)).replaceAll('%2C', ',');
  return `#${path}${text && '?'}${text}`;
}

/**
 * Changes the address without adding to the browser's history.
 * @param {Changes} changes
 */
export function amend(changes) {
  const { path, query, visit } = address.get();
  const hash = link(path, { ...query, ...changes });
  if (hash !== location.hash) history.replaceState(null, '', hash);
  address.set(read(visit));
}

/** The blocks and parts that are open, and the steps that are shown whole. */
export const openNames = () => address.get().query.open?.split(',') ?? [];

/** @type {(names: string[]) => string} */
export const withOpen = (names) => [...new Set([...openNames(), ...names])].join(',');

/** @type {(name: string) => string} */
export const withToggled = (name) => (openNames().includes(name) ? openNames().filter((it) => it !== name).join(',') : withOpen([name]));

/**
 * Leads to a step or a block in the transcript, with `words` marked in it.
 * @type {(name: string, words?: string) => string}
 */
export const linkToEntry = (name, words) => link(address.get().path, { show: name, q: words, open: withOpen([name]) });
