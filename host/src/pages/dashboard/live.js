// Keeps an answer of the proxy's up to date, and says so when it cannot.

import { shared } from './shared.js';
import { useLayoutEffect, useRef, useState } from './vendor/hooks.js';

const LEAST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 15_000;
/** The pause is this many times the last request, so watching never takes much of the proxy's time. */
const PAUSE_FACTOR = 10;
const SLOW_MS = 3000;
/** A request is made again after this long, and then given twice as long each time. */
const PATIENCE_MS = 8000;
const SLOW = 'pleat is slow to answer, so this page may be out of date. Still trying.';

/** What keeps each part of the page from being up to date. */
export const problems = shared(/** @type {Map<object, string>} */ (new Map()));

/** @type {(source: object, problem: string) => void} */
function report(source, problem) {
  if (problem === (problems.get().get(source) ?? '')) return;
  const next = new Map(problems.get());
  if (problem) next.set(source, problem);
  else next.delete(source);
  problems.set(next);
}

/** @type {(ms: number) => Promise<void>} */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * The latest answer. One for an earlier `key` stays until the next has come, and so does one that a
 * failed request was to replace.
 * @template T
 * @param {string} key Names what is asked for.
 * @param {(signal: AbortSignal, shown: T | undefined) => Promise<T>} load Gets the last answer for this key.
 * @param {string} [version] If given, it is asked for again only once this has changed.
 * @returns {{answer: T | undefined, isCurrent: boolean}}
 */
export function useLive(key, load, version) {
  const [state, setState] = useState(/** @type {{key?: string, answer?: T}} */ ({}));
  const latest = useRef({ load, version, wake() {} }).current;
  Object.assign(latest, { load, version });
  useLayoutEffect(() => latest.wake(), [version]);

  useLayoutEffect(() => {
    const stop = new AbortController();
    /** @type {T | undefined} */
    let shown;
    let patience = PATIENCE_MS;

    /** Returns whether it worked. */
    async function refresh() {
      const timeout = AbortSignal.timeout(patience);
      const warning = setTimeout(() => stop.signal.aborted || report(stop, SLOW), SLOW_MS);
      let problem = '';
      try {
        const answer = await latest.load(AbortSignal.any([stop.signal, timeout]), shown);
        if (!stop.signal.aborted && JSON.stringify(answer) !== JSON.stringify(shown)) setState({ key, answer: (shown = answer) });
      } catch (error) {
        if (timeout.aborted) patience *= 2;
        problem = timeout.aborted ? SLOW : `${error instanceof Error ? error.message : error} Trying again.`;
      }
      clearTimeout(warning);
      if (!stop.signal.aborted) report(stop, problem);
      return !problem;
    }

    async function watch() {
      while (!stop.signal.aborted) {
        const [asked, started] = [latest.version, performance.now()];
        const hasWorked = await refresh();
        const pause = hasWorked ? Math.min(LONGEST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - started)) : 0;
        if (!hasWorked || asked === undefined) await sleep(Math.max(LEAST_PAUSE_MS, pause));
        else if (asked === latest.version && !stop.signal.aborted) await new Promise((resolve) => (latest.wake = () => resolve(null)));
        if (document.hidden) await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
      }
    }
    watch();
    return () => {
      stop.abort();
      report(stop, '');
    };
  }, [key]);
  return { answer: state.answer, isCurrent: state.key === key };
}
