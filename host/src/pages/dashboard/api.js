// The proxy's API, and the shapes of its answers.

import { parameters } from './address.js';

/** @import { Changes } from './address.js' */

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
 * @property {string} agent
 * @property {string} project
 * @property {string} upstream
 * @property {string} model
 * @property {string} adapter
 * @property {string | null} forked_from
 * @property {boolean} [nested]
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
 * @property {[string, string][]} ranges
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
 * @property {number} hidden_tokens
 * @property {string | null} block
 * @property {boolean} pinned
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

/**
 * @typedef {object} Course
 * @property {boolean} streaming
 * @property {boolean} paused
 * @property {string} edition
 * @property {Point[]} requests
 * @property {number} inherited_requests
 * @property {string | null} forked_at
 * @property {Block[]} blocks
 */

/**
 * @typedef {object} Page
 * @property {number} total
 * @property {number} offset
 * @property {string | null} found
 * @property {string[]} open
 * @property {string | null} latest_block
 * @property {(Step | BlockEntry)[]} messages
 */

/** @typedef {{time: number, context_tokens: number, baseline_tokens: number, folds?: string[], drop?: 'client' | 'assumed'}} Point */
/** @typedef {Conversation & Course} Overview */
/** @typedef {Block & {type: 'block', summary: string}} BlockEntry */
/** @typedef {{target: string, block: string | null, time: number, speaker: string, excerpt: string}} Hit */
/** @typedef {{total: number, offset: number, totals: Totals, conversations: Conversation[]}} Listing */
/** @typedef {{time: number, sentence: string, report: string}} Refusal */

export class NotFound extends Error {}

/** @type {(path: string, signal: AbortSignal, query?: Changes) => Promise<any>} */
async function get(path, signal, query = {}) {
  // Not relative to `href`: fetch refuses a URL with a user and password in it.
  const url = new URL(`api/${path}?${parameters(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal }).catch((cause) => {
    throw new Error('pleat does not answer. Is it still running?', { cause });
  });
  if (response.ok) return response.json();
  if (response.status === 401) throw new Error('pleat does not accept your token. Reload the page to sign in.');
  const refusal = await response.json().catch(() => null);
  const message = `${refusal?.error?.message ?? `The server answered ${response.status}`}.`;
  throw response.status === 404 && refusal ? new NotFound(message) : new Error(message);
}

/** @type {(signal: AbortSignal, query: Changes) => Promise<Listing>} */
export const getConversations = (signal, query) => get('conversations', signal, query);

/** @type {(signal: AbortSignal, id: string) => Promise<Overview>} */
export const getOverview = (signal, id) => get(`conversations/${encodeURIComponent(id)}`, signal);

/** @type {(signal: AbortSignal, id: string, query: Changes) => Promise<Page>} */
export const getMessages = (signal, id, query) => get(`conversations/${id}/messages`, signal, query);

/** @type {(signal: AbortSignal, id: string, query: Changes) => Promise<{total: number, offset: number, loose: boolean, hits: Hit[]}>} */
export const getHits = (signal, id, query) => get(`conversations/${id}/search`, signal, query);

/** @type {(signal: AbortSignal) => Promise<{adapters: Adapter[]}>} */
export const getAdapters = (signal) => get('adapters', signal);

/** @type {(signal: AbortSignal) => Promise<{not_folded: Record<string, number>, refusals: Refusal[]}>} */
export const getTraffic = (signal) => get('traffic', signal);
