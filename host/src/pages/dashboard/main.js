// Shows the page that the address names, and keeps it up to date.
//
//   #/   #/adapters   #/c/ID   #/c/ID/live   #/c/ID/at/NAME   #/c/ID/search/WORDS

import { adaptersPage } from './adapters.js';
import { conversationPage } from './conversation.js';
import { describe, markCurrent } from './dom.js';
import { listPage } from './list.js';

/** @import { Panel } from './dom.js' */

const LEAST_PAUSE_MS = 1000;
/** The pause is at least this many times the last refresh, so watching never takes much of the proxy's time. */
const PAUSE_FACTOR = 10;

/** @type {(selector: string) => HTMLElement} */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {Panel & {select?: (view: string, argument: string) => void}} */
let page;
let pageName = '';
let refreshes = 0;
let timer = 0;

async function refresh() {
  clearTimeout(timer);
  const [number, started] = [++refreshes, performance.now()];
  const problem = await page.refresh().then(() => '', describe);
  if (number !== refreshes) return;
  const banner = find('#problem');
  if (banner.textContent !== problem) banner.textContent = problem;
  banner.hidden = !problem;
  if (!document.hidden) timer = window.setTimeout(refresh, Math.max(LEAST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - started)));
}

function route() {
  const [, section = '', id = '', view = '', argument = ''] = location.hash.split('/');
  const name = `${section}/${id}`;
  if (name !== pageName) {
    page = section === 'adapters' ? adaptersPage() : section === 'c' && id ? conversationPage(id) : listPage(refresh);
    find('main').replaceChildren(page.element);
    if (pageName) find('main').focus({ preventScroll: true });
    pageName = name;
    markCurrent(find('#to-adapters'), section === 'adapters');
    markCurrent(find('#to-conversations'), section !== 'adapters');
  }
  // Unlike decodeURIComponent, this takes any text.
  page.select?.(view, new URLSearchParams(`text=${argument}`).get('text') ?? '');
  refresh();
}

window.addEventListener('hashchange', route);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
route();
