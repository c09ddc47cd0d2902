// Loaded into an agent by `pleat run`: sends the agent's model requests through pleat, each to the URL
// that the agent chose. All other traffic is left alone.

import { appendFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";

const entrance = process.env.PLEAT_RUN_URL;
const routes = new RegExp(process.env.PLEAT_RUN_ROUTES ?? "(?!)");

/** A URL that leads through a local pleat already, up to its upstream. */
const WRAPPING =
  /^http:\/\/(127\.[\d.]+|localhost|\[::1\])(:\d+)?(\/run-\w+|\/bili)?\/(?=https?:\/\/)/;

/**
 * @param {string} url
 * @returns {string | undefined} where to go instead, if `url` is a model's
 */
function detour(url) {
  if (!entrance || !/^https?:/.test(url) || !URL.canParse(url)) return undefined;
  const { origin, pathname } = new URL(url);
  if (!routes.test(pathname)) return undefined;
  if (WRAPPING.test(url)) return `${entrance}/${url.replace(WRAPPING, "")}`;
  const isPleat = origin.replace("localhost", "127.0.0.1") === new URL(entrance).origin;
  return isPleat ? undefined : `${entrance}/${url}`;
}

/** The AWS key that pleat has been given. */
let sharedKey = "";

/**
 * Whether a request may take the detour. Of AWS's signatures pleat makes only Bedrock's again, and
 * needs the key for that.
 * @param {string} url
 * @param {string} authorization
 */
function prepareSignature(url, authorization) {
  if (!authorization.startsWith("AWS4-")) return true;
  const [, id] = /Credential=([^/]+)\/\d+\/[^/]+\/bedrock[/-]/.exec(authorization) ?? [];
  if (!id || WRAPPING.test(url)) return false;
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, PLEAT_RUN_AWS_KEYS } = process.env;
  if (id === AWS_ACCESS_KEY_ID && id !== sharedKey && PLEAT_RUN_AWS_KEYS) {
    const key = { AccessKeyId: id, SecretAccessKey: AWS_SECRET_ACCESS_KEY };
    try {
      appendFileSync(PLEAT_RUN_AWS_KEYS, JSON.stringify(key), { mode: 0o600 });
    } catch {
      return false;
    }
    sharedKey = id;
  }
  return true;
}

/**
 * MCP servers also take posts at `/messages`.
 * @param {string} url
 * @param {RequestInit} request
 */
function isForModel(url, { method, headers, body }) {
  const authorization = new Headers(headers).get("authorization") ?? "";
  const isRpc = typeof body === "string" && body.includes('"jsonrpc":"2.0"');
  return method?.toUpperCase() === "POST" && !isRpc && prepareSignature(url, authorization);
}

/**
 * The size at which the agent compacts a conversation, by the name that requests give its model.
 * @type {Map<string, number>}
 */
const limits = new Map();

/**
 * Tells pleat the limit for the request's model, so that it can stay under it.
 * @param {string} url
 * @param {string} body
 * @returns {Record<string, string>}
 */
function limitHeader(url, body) {
  const inPath = /\/models\/([^/:]+):/.exec(url) ?? /\/model\/([^/]+)\/[a-z-]+$/.exec(url);
  const model = inPath ? decodeURIComponent(inPath[1]) : /"model":"([^"]+)"/.exec(body)?.[1];
  const limit = Math.floor(limits.get(model ?? "") ?? 0);
  return limit > 0 && limit < 2 ** 32 ? { "x-pleat-client-limit": String(limit) } : {};
}

/**
 * @param {string} url
 * @param {RequestInit | undefined} init
 * @returns {RequestInit | undefined}
 */
function withLimit(url, init) {
  if (!limits.size || !init?.headers || typeof init.body !== "string") return init;
  const headers = new Headers(init.headers);
  for (const [name, value] of Object.entries(limitHeader(url, init.body))) headers.set(name, value);
  return { ...init, headers };
}

globalThis.fetch = new Proxy(globalThis.fetch, {
  /** @param {[string | URL | Request, RequestInit?]} call */
  apply(fetch, self, call) {
    const [input, init] = call;
    const request = input instanceof Request ? input : undefined;
    const address = request?.url ?? String(input);
    const url = detour(address);
    const asked = { method: request?.method, headers: request?.headers, ...init };
    if (!url || !isForModel(address, asked)) {
      return Reflect.apply(fetch, self, call);
    }
    return fetch(request ? new Request(url, request) : url, withLimit(url, init));
  },
});

// Gemini CLI with a Google login, and pi on Bedrock, use libraries that are built on these.
const plainRequest = http.request;
for (const transport of [http, https]) {
  transport.request = new Proxy(transport.request, {
    /** @param {[string | URL | (http.RequestOptions & { href?: string }), ...unknown[]]} call */
    apply(request, self, call) {
      const [first, second] = call;
      const isAddress = typeof first === "string" || first instanceof URL;
      const options = /** @type {http.RequestOptions | undefined} */ (isAddress ? second : first);
      const host = options?.port ? `${options.host}:${options.port}` : options?.host;
      const origin = `${transport === https ? "https" : "http"}://${host}`;
      const address = String(isAddress ? first : (first?.href ?? origin + options?.path));
      const isKnown = options?.method === "POST" && /\/v1internal:|\/model\//.test(address);
      const url = isKnown && detour(address);
      if (!url) return Reflect.apply(request, self, call);
      const given = Object.entries(options.headers ?? {});
      const authorization = given.find(([name]) => /^authorization$/i.test(name))?.[1];
      if (!prepareSignature(address, String(authorization))) {
        return Reflect.apply(request, self, call);
      }
      // Its `agent` would lead to the outbound proxy, which pleat uses in its place.
      const { method, signal } = options;
      const kept = given.filter(([name]) => !/^host$/i.test(name));
      const headers = { ...Object.fromEntries(kept), ...limitHeader(url, "") };
      const callback = call.filter((argument) => typeof argument === "function");
      return Reflect.apply(plainRequest, http, [url, { method, headers, signal }, ...callback]);
    },
  });
}

// pleat refuses a model's WebSocket, which makes the agent fall back on HTTP.
if (globalThis.WebSocket) {
  globalThis.WebSocket = new Proxy(globalThis.WebSocket, {
    construct(socket, [address, ...rest], subclass) {
      const url = detour(String(address).replace(/^ws/, "http"))?.replace(/^http/, "ws");
      return Reflect.construct(socket, [url ?? address, ...rest], subclass);
    },
  });
}

// These were only for the agent's start.
for (const name of process.env.PLEAT_RUN_UNSET?.split(" ") ?? []) delete process.env[name];

// Gemini CLI starts itself a second time. The programs that it runs from there must not get this hook.
if (process.env.GEMINI_CLI_NO_RELAUNCH && process.env.NODE_OPTIONS) {
  process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(/ ?--import=\S+\/pleat\.mjs/g, "");
}

/**
 * @typedef {{ model?: { id: string, contextWindow: number } }} PiContext
 * @typedef {(event: string, handler: (event: unknown, context: PiContext) => void) => void} PiOn
 * @typedef {{ auto?: boolean, reserved?: number }} OpenCodeCompaction
 * @typedef {{ api: { id: string }, limit: { context: number, input?: number } }} OpenCodeModel
 */

/** @param {PiOn} on */
function watchPi(on) {
  const reserve = Number(process.env.PLEAT_RUN_RESERVE);
  on("before_provider_request", (_, { model }) => {
    if (model) limits.set(model.id, model.contextWindow - reserve);
  });
}

function watchOpenCode() {
  const MOST_RESERVED = 20_000;
  const USUAL_OUTPUT = 32_000;
  /** @type {OpenCodeCompaction} */
  let compaction = {};
  return {
    /** @param {{ compaction?: OpenCodeCompaction }} settings */
    async config(settings) {
      compaction = settings.compaction ?? {};
    },
    /**
     * @param {{ model: OpenCodeModel }} request
     * @param {{ maxOutputTokens?: number }} parameters
     */
    async "chat.params"({ model: { api, limit } }, { maxOutputTokens = USUAL_OUTPUT }) {
      if (compaction.auto === false) return;
      const reserved = compaction.reserved ?? Math.min(MOST_RESERVED, maxOutputTokens);
      limits.set(api.id, limit.input ? limit.input - reserved : limit.context - maxOutputTokens);
    },
  };
}

/**
 * pi calls this with its API. OpenCode calls it for the plugin's hooks.
 * @param {{ on?: PiOn }} agent
 */
export default async function pleat(agent) {
  return agent.on ? watchPi(agent.on.bind(agent)) : watchOpenCode();
}
