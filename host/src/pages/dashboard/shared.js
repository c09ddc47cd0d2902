// A value that outlives any one component, and redraws those that use it.

import { useLayoutEffect, useState } from './vendor/hooks.js';

/**
 * @template T
 * @param {T} value
 */
export function shared(value) {
  /** @type {Set<(value: T) => void>} */
  const users = new Set();
  return {
    get: () => value,
    /** @param {T} next */
    set(next) {
      value = next;
      users.forEach((redraw) => redraw(value));
    },
    use() {
      const [, redraw] = useState(value);
      useLayoutEffect(() => {
        users.add(redraw);
        return () => void users.delete(redraw);
      }, []);
      return value;
    },
  };
}
