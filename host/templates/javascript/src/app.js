// A pleat adapter. It starts out speaking Ollama's chat API, at a path of its own.

/** @import * as wit from "pleat:adapter/types@0.1.0" */

import { build, partsOf, roleOf } from "./history.js";
import { Reply } from "./reply.js";
import { concat, decode, dump, encode, items, load, reading, string } from "./spans.js";
import { withCommas, withMember } from "./spans.js";

const NAME = "my-adapter";
/** The adapter gets each POST whose upstream path ends in one of these. */
const ROUTES = ["/my-adapter/chat"];
const TRIGGER = /<acp_(\w+)>(.*?)<\/acp_\1>/gs;

/** @type {typeof import("pleat:adapter/adapter@0.1.0")} */
export const adapter = {
  Reply,

  describe() {
    const routes = ROUTES.map((pathSuffix) => ({ pathSuffix }));
    return { name: NAME, version: "0.1.0", protocol: NAME, routes, headers: [], queryKeys: [] };
  },

  parseRequest: (_head, body) => reading("a chat request", () => readRequest(body)),

  buildEntries: (_dialect, entries) =>
    entries.map(build).map((messages) => (messages.length ? literal(messages) : [])),

  buildRequest({ body, prompt, tools, forbidTools }) {
    if (forbidTools) {
      // Ollama has no `tool_choice`.
      body = withMember(body, "tools", dump([]));
    } else if (tools.length) {
      const own = items(body, "tools").map(({ start, end }) => body.subarray(start, end));
      const all = withCommas([...own, ...tools.map(declare)]);
      body = withMember(body, "tools", concat("[", all, "]"));
    }
    const [hole] = items(body, "messages").slice(-1);
    const system = prompt ? [dump({ role: "system", content: prompt }), ","] : [];
    return {
      before: literal(concat(body.subarray(0, hole.start), ...system)),
      separator: encode(","),
      after: literal(body.slice(hole.end)),
    };
  },

  extractTextTriggers(text) {
    if (text.replace(TRIGGER, "").trim()) return [];
    return Array.from(text.matchAll(TRIGGER), ([, name, given]) => ({ name, arguments: given }));
  },

  classifyError(status, body) {
    if (/context (length|size)/.test(decode(body))) return { tag: "overflow", val: undefined };
    return { tag: status === 429 || status >= 500 ? "retryable" : "fatal" };
  },
};

/**
 * @param {Uint8Array} bytes
 * @returns {wit.Piece[]}
 */
const literal = (bytes) => [{ tag: "literal", val: bytes }];

/** @param {wit.Tool} tool */
const declare = ({ name, description, schema }) =>
  dump({ type: "function", function: { name, description, parameters: JSON.parse(schema) } });

/**
 * @param {Uint8Array} body
 * @returns {wit.Request}
 */
function readRequest(body) {
  const request = load(body);
  /** @type {wit.Message[]} */
  const messages = [];
  for (const [nth, span] of items(body, "messages").entries()) {
    const message = request.messages[nth];
    const role = roleOf(message);
    // System messages that open the history belong to the envelope.
    if (messages.length || role !== "system") {
      const plain = { joinsPrevious: false, pinned: false, wantsOnlyResults: false };
      messages.push({ span, role, parts: partsOf(message), cacheMarkers: [], ...plain });
    }
  }
  const kind = request.format ? "constrained" : "turn";
  const mostTokens = request.options?.num_predict;
  return {
    // With no messages, the request only loads the model.
    class: messages.length ? kind : "untouched",
    model: string(request, "model"),
    streaming: request.stream !== false,
    messages,
    toolNames: Array.from(request.tools ?? [], (tool) => string(tool.function, "name")),
    maxOutputTokens: mostTokens > 0 ? mostTokens >>> 0 : undefined,
    insertedCalls: "anywhere",
    bindsReasoning: false,
    cacheMarkerRoom: 0,
    dialect: string(request, "model"),
  };
}
