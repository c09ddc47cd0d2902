// A real proxy, a small Chat Completions upstream, and a client between them.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';

/** @import { TestContext } from 'node:test' */

/** @param {string} name */
export function setting(name) {
  return process.env[name] ?? assert.fail(`${name} is not set; run .ci/dashboard`);
}

/**
 * The first group of `pattern`, once `stream` has written it.
 * @type {(stream: import('node:stream').Readable, pattern: RegExp) => Promise<string>}
 */
export const printed = (stream, pattern) =>
  new Promise((resolve, reject) => {
    let text = '';
    stream.on('data', (chunk) => {
      const match = pattern.exec((text += chunk));
      if (match) resolve(match[1]);
    });
    stream.on('end', () => reject(new Error(`${pattern} was not printed:\n${text}`)));
  });

/** @type {(test: TestContext, settings?: string) => Promise<{url: string, adapters: string, stop: () => Promise<void>, start: () => Promise<string>, run: (...words: string[]) => string}>} */
export async function startPleat(test, settings = '') {
  const home = mkdtempSync(join(tmpdir(), 'pleat-'));
  writeFileSync(join(home, 'config.toml'), settings);
  // The cache is shared, so that each adapter is compiled once.
  const env = { HOME: home, PLEAT_DATA_DIR: home, PLEAT_CONFIG: join(home, 'config.toml'), XDG_CACHE_HOME: join(dirname(setting('PLEAT')), '../tmp') };
  let [listen, stop] = ['127.0.0.1:0', async () => {}];
  async function start() {
    const child = spawn(setting('PLEAT'), ['serve', '--listen', listen], { env });
    const exited = once(child, 'exit');
    stop = async () => {
      child.kill('SIGKILL');
      await exited;
    };
    const url = await printed(child.stderr, /listening on (\S+)\n/);
    listen = new URL(url).host;
    return url;
  }
  test.after(async () => {
    await stop();
    rmSync(home, { recursive: true });
  });
  const run = (/** @type {string[]} */ ...words) => execFileSync(setting('PLEAT'), words, { env, encoding: 'utf8' });
  return { url: await start(), adapters: join(home, 'adapters'), stop: () => stop(), start, run };
}

/** @type {(role: string, content: string) => object} */
export const saying = (role, content) => ({ role, content });

/** @type {(id: string, name: string, input: object) => object} */
export const calling = (id, name, input) => ({
  role: 'assistant',
  content: null,
  tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }],
});

/** @type {(count: number, output: (number: number) => string, first?: number) => object[]} */
export const toolSteps = (count, output, first = 0) =>
  Array.from({ length: count }, (_, index) => first + index).flatMap((number) => [
    calling(`call_${number}`, 'bash', { command: `make ${number}` }),
    { role: 'tool', tool_call_id: `call_${number}`, content: output(number) },
  ]);

/** @type {(startId: string, endId: string, text: string) => object} */
export const folding = (startId, endId, text) => calling(`call_fold_${endId}`, 'compress', { content: [{ startId, endId, topic: text, summary: text }] });

/**
 * A client behind `proxy`, and its upstream.
 * @param {TestContext} test
 * @param {string} proxy
 * @param {{model?: string, headers?: Record<string, string>}} [client]
 */
export async function startChat(test, proxy, { model = 'test', headers = {} } = {}) {
  /** @type {(object | ((response: import('node:http').ServerResponse) => void))[]} */
  const script = [];
  const upstream = createServer(async (request, response) => {
    const usage = { prompt_tokens: Math.ceil((await text(request)).length / 4), completion_tokens: 10 };
    const message = script.shift() ?? {};
    if (typeof message === 'function') return message(response);
    const choices = [{ index: 0, message, finish_reason: 'tool_calls' in message ? 'tool_calls' : 'stop' }];
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ id: 'r', object: 'chat.completion', choices, usage }));
  });
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  test.after(() => upstream.close().closeAllConnections());
  const { port } = /** @type {import('node:net').AddressInfo} */ (upstream.address());
  const tools = [{ type: 'function', function: { name: 'bash', parameters: { type: 'object' } } }];
  /** @type {object[]} */
  const messages = [];

  /** @type {(added: object[], stream: boolean) => Promise<string>} */
  async function post(added, stream) {
    added.forEach((message) => messages.push(message));
    const response = await fetch(`${proxy}/http://127.0.0.1:${port}/v1/chat/completions`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', connection: 'close', ...headers },
      body: JSON.stringify({ model, tools, messages, stream }),
    });
    const body = await response.text();
    assert.ok(response.ok, body);
    return body;
  }

  /** Sends the history with `added` at its end, and has the model answer with `rounds`. */
  async function send(/** @type {object[]} */ added, /** @type {object[]} */ ...rounds) {
    script.push(...rounds);
    messages.push(JSON.parse(await post(added, false)).choices[0].message);
  }

  /** Begins a reply that goes on as the test says. */
  async function stream(/** @type {object[]} */ added) {
    /** @type {Promise<import('node:http').ServerResponse>} */
    const asked = new Promise((resolve) => script.push(resolve));
    const received = post(added, true);
    const response = (await asked).setHeader('content-type', 'text/event-stream');
    /** @type {(delta: object, finish_reason?: string) => unknown} */
    const write = (delta, finish_reason) => response.write(`data: ${JSON.stringify({ id: 'r', object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    async function end() {
      write({}, 'stop');
      response.end('data: [DONE]\n\n');
      await received;
    }
    return { say: (/** @type {string} */ content) => write({ role: 'assistant', content }), end };
  }
  return { send, stream, messages };
}
