// The dashboard in headless Chromium, against the real binary. With SCREENSHOTS set to a folder,
// the demo's pages are saved there in both themes.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';

import { calling, printed, setting, startChat, startPleat, visit } from './rig.js';

/** @import { Page } from 'playwright-core' */

const browser = await chromium.launch({
  executablePath: setting('CHROMIUM'),
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'],
});
after(() => browser.close());

/** @type {(role: string, content: string) => object} */
const saying = (role, content) => ({ role, content });

/** @type {(count: number, output: (number: number) => string) => object[]} */
const toolSteps = (count, output) =>
  Array.from({ length: count }, (_, number) => [
    calling(`call_${number}`, 'bash', { command: `make ${number}` }),
    { role: 'tool', tool_call_id: `call_${number}`, content: output(number) },
  ]).flat();

/** @type {(endId: string, text: string) => object} */
const folding = (endId, text) => calling('call_fold', 'compress', { content: [{ startId: 'm00002', endId, topic: text, summary: text }] });

/** @type {(page: Page, name: string) => Promise<void>} */
async function photograph(page, name) {
  if (!process.env.SCREENSHOTS) return;
  for (const colorScheme of /** @type {const} */ (['dark', 'light'])) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
  }
}

test('the demo can be explored by keyboard, in both themes, until Ctrl-C', async (t) => {
  const demo = spawn(setting('DEMO'), { stdio: ['ignore', 'pipe', 'inherit'] });
  t.after(() => demo.kill('SIGINT'));
  const url = await printed(demo.stdout, /stays open at (\S+)\n/);
  const { page, alarms } = await visit(t, browser, url.slice(0, -1));

  await page.locator('tbody tr').nth(2).waitFor();
  assert.match(await page.locator('tbody tr').last().innerText(), /cost \d+% more\s+(under )?\$0\.\d+/, 'a short conversation costs a little more');
  await photograph(page, 'list');
  await page.getByRole('link', { name: 'Get the billing service ready' }).press('Enter');
  await page.locator('.block').first().waitFor();
  assert.deepEqual(await page.locator('.blocks .name').allInnerTexts(), ['b6', 'b1', 'b2', 'b3', 'b4', 'b5', 'b7']);
  assert.equal(await page.locator('.chart circle').count(), 6);
  await page.locator('h1').click();
  await photograph(page, 'conversation');

  await page.getByRole('slider').press('Home');
  await page.keyboard.press('ArrowRight');
  assert.match(await page.locator('.readout').innerText(), /^Request 2,/);
  await page.locator('summary', { hasText: 'Money, webhooks' }).press('Enter');
  await page.locator('summary', { hasText: 'Invoice rounding' }).press('Enter');
  await page.locator('.block .block summary', { hasText: 'INV-20417' }).press('Enter');
  await page.locator('.block .block pre', { hasText: 'expected 1284.03' }).waitFor();
  await photograph(page, 'unfolded');

  await page.getByRole('link', { name: 'What the model sees' }).press('Enter');
  await page.getByText('three cents over').waitFor();
  assert.equal(await page.getByText('Tax is rounded on every line').count(), 0);
  await page.getByRole('searchbox').fill('idempotency key');
  await page.keyboard.press('Enter');
  await page.locator('.hits mark').first().waitFor();
  await photograph(page, 'search');
  await page.locator('.hits a', { hasText: 'folded in b2' }).first().press('Enter');
  await page.locator('.step').first().getByText('a retry looks like a new charge').waitFor();

  await page.getByRole('link', { name: 'Adapters' }).press('Enter');
  await page.locator('.adapter', { hasText: 'from a file' }).getByText('loaded').first().waitFor();
  await photograph(page, 'adapters');
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);
  assert.deepEqual(alarms, []);

  demo.kill('SIGINT');
  assert.deepEqual(await once(demo, 'exit'), [0, null]);
  await page.getByRole('alert').getByText('pleat does not answer').waitFor();
});

test('hostile text stays text, and the page follows what happens', async (t) => {
  const hostile = `"'><img src=x onerror=alert(1)><script>alert(2)</script>(.*[`;
  const pleat = await startPleat(t);
  const { page, alarms } = await visit(t, browser, `${pleat.url}/_pleat/`);
  await page.getByText('No conversations yet').waitFor();
  await photograph(page, 'empty');
  const shows = async (/** @type {string} */ selector) => {
    await page.locator(selector, { hasText: hostile }).first().waitFor();
    assert.equal(await page.locator('main :is(img, script)').count(), 0);
  };

  const send = await startChat(t, pleat.url, { model: hostile, headers: { 'x-acp-session': hostile } });
  const steps = toolSteps(12, (number) => `${hostile} ${'output '.repeat(900)} end-of-${number}`);
  await send([saying('user', hostile), ...steps], folding('m00005', hostile), saying('assistant', hostile));
  const bypass = await startChat(t, pleat.url, { headers: { 'x-pleat-bypass': '1' } });
  await bypass([saying('user', 'Hello.')], saying('assistant', 'Hello.'));
  await page.locator('.tiles > div', { hasText: 'Requests not folded' }).getByText('1', { exact: true }).waitFor();
  await shows('td .muted');

  await page.locator('td a').click();
  for (const selector of ['h1', '.blocks a', '.block b', '.block .said', '.step.user']) await shows(selector);
  await page.locator('.block > summary').click();
  await page.locator('.block .part summary').nth(1).click();
  await shows('.block pre');
  await page.getByRole('button', { name: 'Show all of it' }).click();
  const whole = page.locator('.block pre', { hasText: 'end-of-0' });
  await whole.waitFor();
  await send([saying('user', 'Go on.')], saying('assistant', 'A later reply.'));
  await page.getByText('A later reply.').waitFor();
  assert.ok(await whole.isVisible(), 'an update closed what was open');

  await page.getByRole('searchbox').fill(hostile);
  await page.keyboard.press('Enter');
  await shows('.hits a');
  await page.getByRole('searchbox').fill('100%/nowhere');
  await page.keyboard.press('Enter');
  await page.getByText('Nothing matches “100%/nowhere”.').waitFor();

  await page.getByRole('link', { name: 'Adapters' }).click();
  mkdirSync(pleat.adapters, { recursive: true });
  writeFileSync(join(pleat.adapters, 'gemini.wasm'), hostile);
  await page.locator('.adapter', { hasText: 'gemini' }).getByText('stale', { exact: true }).waitFor();
  assert.deepEqual(alarms, []);

  await assert.rejects(page.evaluate(() => document.write('<b>markup</b>')), /TrustedHTML/);
  await page.goto(`${pleat.url}/_pleat/#/c/ffffffffffffffff`);
  await page.getByRole('alert').getByText('no conversation').waitFor();
});

test('10,000 steps are loaded a page at a time', async (t) => {
  const pleat = await startPleat(t);
  const send = await startChat(t, pleat.url);
  await send([saying('user', 'Build it all.'), ...toolSteps(10_000, (number) => `built target${number}`)], folding('m09000', 'Most of it.'), saying('assistant', 'All built.'));
  const { page, alarms } = await visit(t, browser, `${pleat.url}/_pleat/`);

  await page.locator('td a').click();
  await page.locator('.block > summary').click();
  await page.locator('.block').getByText('1–50 of 8,999').waitFor();
  await page.locator('.block').getByRole('button', { name: 'Last' }).click();
  await page.locator('.block').getByText('m09000', { exact: true }).waitFor();
  assert.equal(await page.locator('.step').count(), 99);
  await page.getByRole('button', { name: 'Last' }).first().click();
  await page.getByText('All built.').waitFor();
  await page.getByRole('searchbox').fill('target4321');
  await page.keyboard.press('Enter');
  await page.locator('.hits a', { hasText: 'm04323' }).click();
  await page.getByText('4,323–4,372 of 10,003').waitFor();
  assert.deepEqual(alarms, []);
});

test('a token holder sees only their own conversations and traffic', async (t) => {
  const [ada, bob] = ['a'.repeat(48), 'b'.repeat(48)];
  const pleat = await startPleat(t, `[access.tokens]\nada = "${ada}"\nbob = "${bob}"\n`);
  for (const [token, prompt] of [[ada, 'The work of one.'], [bob, 'The work of another.']]) {
    const send = await startChat(t, pleat.url, { headers: { 'x-pleat-token': token } });
    await send([saying('user', prompt)], saying('assistant', 'Done.'));
  }
  const bypass = await startChat(t, pleat.url, { headers: { 'x-pleat-token': bob, 'x-pleat-bypass': '1' } });
  await bypass([saying('user', 'Hello.')], saying('assistant', 'Hello.'));

  const { page, alarms } = await visit(t, browser, `${pleat.url.replace('//', `//anyone:${ada}@`)}/_pleat/`);
  await page.locator('.tiles > div', { hasText: 'Requests not folded' }).getByText('0', { exact: true }).waitFor();
  assert.deepEqual(await page.locator('td a').allInnerTexts(), ['The work of one.']);
  await page.locator('td a').click();
  await page.getByText('Done.').waitFor();
  assert.deepEqual(alarms, []);

  const id = page.url().split('/').at(-1);
  for (const below of ['', '/messages', '/search?q=work']) {
    const response = await fetch(`${pleat.url}/_pleat/api/conversations/${id}${below}`, { headers: { 'x-pleat-token': bob } });
    assert.equal(response.status, 404);
  }
});

test('a refusal that pleat has worked round is shown, with its report', async (t) => {
  const proxy = await startPleat(t);
  const upstream = createServer(async (request, response) => {
    const isRefused = (await text(request)).includes('acp_status"');
    const reply = { choices: [{ index: 0, message: saying('assistant', 'Hello.'), finish_reason: 'stop' }] };
    response.writeHead(isRefused ? 400 : 200, { 'content-type': 'application/json' });
    response.end(JSON.stringify(isRefused ? { error: { message: '<xmp>Zorblax</xmp> has too many tools' } } : reply));
  }).listen(0, '127.0.0.1');
  await once(upstream, 'listening');
  t.after(() => upstream.close());
  const { port } = /** @type {import('node:net').AddressInfo} */ (upstream.address());
  const tools = [{ type: 'function', function: { name: 'bash' } }];
  const body = JSON.stringify({ model: 'test', messages: [saying('user', 'Hi.')], tools });
  await (await fetch(`${proxy.url}/http://127.0.0.1:${port}/v1/chat/completions`, { method: 'POST', body })).text();

  const { page, alarms } = await visit(t, browser, `${proxy.url}/_pleat/`);
  await page.getByText('text commands in place of its tools').first().click();
  await page.getByText('Zorblax</xmp> has too many tools').waitFor();
  await photograph(page, 'refusal');
  assert.deepEqual(alarms, []);
});
