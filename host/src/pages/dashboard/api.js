// The proxy's API, and the shapes of its answers.

/**
 * @typedef {object} Totals
 * @property {number} requests
 * @property {number} folds
 * @property {number} sent_tokens
 * @property {number} cache_read_tokens
 * @property {number} baseline_tokens
 * @property {number} cost
 * @property {number} baseline_cost
 * @property {{share: string, money: string}} saving
 */

/**
 * @typedef {object} Conversation
 * @property {string} id
 * @property {string} label
 * @property {string} title
 * @property {string} upstream
 * @property {string} model
 * @property {string} adapter
 * @property {string | null} forked_from
 * @property {number} started
 * @property {number} updated
 * @property {Totals} totals
 */

/**
 * @typedef {object} Block
 * @property {string} id
 * @property {string} topic
 * @property {string | null} parent
 * @property {boolean} ended
 * @property {boolean} mechanical
 * @property {string | null} first
 * @property {string | null} last
 * @property {number} steps
 * @property {number} original_tokens
 * @property {number} summary_tokens
 */

/**
 * @typedef {object} Part
 * @property {'text' | 'reminder' | 'reasoning' | 'call' | 'result' | 'image' | 'other' | 'note'} type
 * @property {string} text
 * @property {string} [name]
 * @property {boolean} [is_error]
 * @property {{media_type: string}[]} [images]
 * @property {boolean} hidden
 * @property {number} [omitted_bytes]
 */

/**
 * @typedef {object} Step
 * @property {'step'} type
 * @property {string} ref
 * @property {string} role
 * @property {number} time
 * @property {number} tokens
 * @property {boolean} cleared
 * @property {number | null} clipped_to_bytes
 * @property {boolean} streaming
 * @property {Part[]} parts
 */

/**
 * @typedef {object} Adapter
 * @property {string} name
 * @property {string | null} version
 * @property {string | null} digest
 * @property {string | null} source
 * @property {string} health
 * @property {string[]} routes
 * @property {{route: string, owner: string}[]} withheld_routes
 * @property {number} successes
 * @property {number} faults
 * @property {string | null} last_error
 * @property {{unix_ms: number, event: string, digest: string | null, detail: string}[]} history
 * @property {{of: string, compared: number, differed: number, skipped: number, differences: string[]} | null} shadow
 */

/** @typedef {{time: number, context_tokens: number, baseline_tokens: number, folds?: string[]}} Point */
/** @typedef {Conversation & {streaming: boolean, live_length: number, requests: Point[], blocks: Block[]}} Overview */
/** @typedef {Block & {type: 'block', summary: string}} BlockEntry */
/** @typedef {{target: string, block: string | null, excerpt: string}} Hit */
/** @typedef {Record<string, string | number>} Query */

/**
 * @param {string} path
 * @param {Query} [query]
 */
async function get(path, query = {}) {
  // Not relative to `href`: fetch refuses a URL with a user and password in it.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  for (const [key, value] of Object.entries(query)) url.searchParams.set(key, String(value));
  const response = await fetch(url).catch((cause) => {
    throw new Error('pleat does not answer. Is it still running?', { cause });
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error?.message ?? `The server answered ${response.status}.`);
}

/** @type {(query: Query) => Promise<{total: number, offset: number, totals: Totals, conversations: Conversation[]}>} */
export const getConversations = (query) => get('conversations', query);

/** @type {(id: string) => Promise<Overview>} */
export const getOverview = (id) => get(`conversations/${encodeURIComponent(id)}`);

/** @type {(id: string, query: Query) => Promise<{total: number, offset: number, messages: (Step | BlockEntry)[]}>} */
export const getMessages = (id, query) => get(`conversations/${encodeURIComponent(id)}/messages`, query);

/** @type {(id: string, q: string) => Promise<{hits: Hit[]}>} */
export const getHits = (id, q) => get(`conversations/${encodeURIComponent(id)}/search`, { q });

/** @type {() => Promise<{adapters: Adapter[]}>} */
export const getAdapters = () => get('adapters');

/** @typedef {{time: number, sentence: string, report: string}} Refusal */

/** @type {() => Promise<{not_folded: Record<string, number>, refusals: Refusal[]}>} */
export const getTraffic = () => get('traffic');
