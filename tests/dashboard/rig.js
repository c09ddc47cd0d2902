// A real proxy, a small Chat Completions upstream, and a browser that notes what it should not see.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';

/** @import { TestContext } from 'node:test' */
/** @import { Browser, BrowserContextOptions } from 'playwright-core' */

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

/** @type {(test: TestContext, settings?: string) => Promise<{url: string, adapters: string, stop: () => void}>} */
export async function startPleat(test, settings = '') {
  const home = mkdtempSync(join(tmpdir(), 'pleat-'));
  writeFileSync(join(home, 'config.toml'), settings);
  const env = { HOME: home, PLEAT_DATA_DIR: home, PLEAT_CONFIG: join(home, 'config.toml') };
  const child = spawn(setting('PLEAT'), ['serve', '--listen', '127.0.0.1:0'], { env });
  const [exited, stop] = [once(child, 'exit'), () => child.kill('SIGKILL')];
  test.after(async () => {
    stop();
    await exited;
    rmSync(home, { recursive: true });
  });
  return { url: await printed(child.stderr, /listening on (\S+)\n/), adapters: join(home, 'adapters'), stop };
}

/** @type {(id: string, name: string, input: object) => object} */
export const calling = (id, name, input) => ({
  role: 'assistant',
  content: null,
  tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }],
});

/**
 * A client behind `proxy`. The function that it returns sends the history with `added` at its end,
 * and has the model answer with `rounds`.
 * @param {TestContext} test
 * @param {string} proxy
 * @param {{model?: string, headers?: Record<string, string>}} [client]
 */
export async function startChat(test, proxy, { model = 'test', headers = {} } = {}) {
  /** @type {object[]} */
  const script = [];
  const upstream = createServer(async (request, response) => {
    const usage = { prompt_tokens: Math.ceil(JSON.stringify(await json(request)).length / 4), completion_tokens: 10 };
    const message = script.shift() ?? {};
    const choices = [{ index: 0, message, finish_reason: 'tool_calls' in message ? 'tool_calls' : 'stop' }];
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ id: 'r', object: 'chat.completion', choices, usage }));
  });
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  test.after(() => upstream.close().closeAllConnections());
  const { port } = /** @type {import('node:net').AddressInfo} */ (upstream.address());
  const tools = [{ type: 'function', function: { name: 'bash', parameters: { type: 'object' } } }];
  /** @type {object[]} */
  const messages = [];
  return async (/** @type {object[]} */ added, /** @type {object[]} */ ...rounds) => {
    added.forEach((message) => messages.push(message));
    script.push(...rounds);
    const response = await fetch(`${proxy}/http://127.0.0.1:${port}/v1/chat/completions`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ model, tools, messages }),
    });
    const body = await response.text();
    assert.ok(response.ok, body);
    messages.push(JSON.parse(body).choices[0].message);
  };
}

/**
 * Opens `url`. `alarms` lists each script error, refusal by the page's policy, dialog and outside request.
 * @param {TestContext} test
 * @param {Browser} browser
 * @param {string} url
 * @param {BrowserContextOptions} [options]
 */
export async function visit(test, browser, url, options) {
  const page = await browser.newPage({ viewport: { width: 1240, height: 940 }, locale: 'en-US', ...options });
  test.after(() => page.close());
  page.setDefaultTimeout(120_000);
  /** @type {string[]} */
  const alarms = [];
  page.on('pageerror', (error) => alarms.push(error.message));
  page.on('console', (message) => message.type() === 'error' && alarms.push(message.text()));
  page.on('dialog', (dialog) => alarms.push(`dialog ${dialog.message()}`) && dialog.dismiss());
  page.on('request', (request) => new URL(request.url()).origin === new URL(url).origin || alarms.push(request.url()));
  await page.goto(url);
  return { page, alarms };
}
