// What each page shows, in headless Chromium and against the real binary.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { photograph, row, search, visit } from './browser.js';
import { calling, folding, printed, saying, setting, startChat, startPleat, toolSteps } from './rig.js';

test('the demo can be explored by keyboard, in both themes, until Ctrl-C', async (t) => {
  const demo = spawn(setting('DEMO'), { stdio: ['ignore', 'pipe', 'inherit'] });
  t.after(() => demo.kill('SIGINT'));
  const url = await printed(demo.stdout, /stays open at (\S+)\n/);
  const { page, alarms } = await visit(t, url.slice(0, -1));

  await page.locator('tbody tr').nth(2).waitFor();
  assert.match(await page.locator('tbody tr').last().innerText(), /cost \d+% more\s+(under )?\$0\.\d+/, 'a short conversation costs a little more');
  await photograph(page, 'list');
  await page.getByRole('link', { name: 'Get the billing service ready' }).press('Enter');
  await page.locator('.block').first().waitFor();
  assert.deepEqual(await page.locator('.blocks .name').allInnerTexts(), ['b6', 'b1', 'b2', 'b3', 'b4', 'b5', 'b7']);
  assert.equal(await page.locator('.chart circle').count(), 6);
  await photograph(page, 'conversation');

  await page.getByRole('slider').press('Home');
  await page.keyboard.press('ArrowRight');
  assert.match(await page.locator('.readout').innerText(), /^Request 2,/);
  await page.getByRole('button', { name: 'Money, webhooks' }).press('Enter');
  await page.getByRole('button', { name: 'Invoice rounding' }).press('Enter');
  await page.locator('.folded summary', { hasText: 'INV-20417' }).press('Enter');
  await page.locator('.folded pre', { hasText: 'expected 1284.03' }).waitFor();
  await photograph(page, 'unfolded');

  await page.getByRole('link', { name: 'What the model sees' }).press('Enter');
  await page.getByText('three cents over').waitFor();
  assert.equal(await page.getByText('Tax is rounded on every line').count(), 0);
  await search(page, 'idempotency key');
  await page.locator('.hits mark').first().waitFor();
  await photograph(page, 'search');
  await page.locator('.hits a', { hasText: 'folded in b2' }).first().press('Enter');
  await page.locator('.sought').getByText('a retry looks like a new charge').waitFor();
  await photograph(page, 'hit');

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
  const pleat = await startPleat(t, '[context]\nrecent_tokens = 500\n');
  const { page, alarms } = await visit(t, `${pleat.url}/_pleat/`);
  await page.getByText('No conversations yet').waitFor();
  await photograph(page, 'empty');
  const shows = async (/** @type {string} */ selector) => {
    await page.locator(selector, { hasText: hostile }).first().waitFor();
    assert.equal(await page.locator('main :is(img, script)').count(), 0);
  };

  const { send } = await startChat(t, pleat.url, { model: hostile, headers: { 'x-acp-session': hostile } });
  const steps = toolSteps(12, (number) => `${hostile} ${'output '.repeat(900)} end-of-${number}`);
  await send([saying('user', hostile), ...steps], folding('m00002', 'm00005', hostile), saying('assistant', hostile));
  const { send: bypass } = await startChat(t, pleat.url, { headers: { 'x-pleat-bypass': '1' } });
  await bypass([saying('user', 'Hello.')], saying('assistant', 'Hello.'));
  await page.locator('.tiles > div', { hasText: 'Requests not folded' }).getByText('1', { exact: true }).waitFor();
  await shows('td .muted');

  await page.locator('td a').click();
  for (const selector of ['h1', '.blocks a', '.block b', '.block .said', '.step.user']) await shows(selector);
  await page.locator('.opener').click();
  await page.locator('.folded summary').nth(1).click();
  await shows('.folded pre');
  await page.getByRole('button', { name: 'Show all of it' }).click();
  const whole = page.locator('.folded pre', { hasText: 'end-of-0' });
  await whole.waitFor();
  await send([saying('user', 'Go on.')], saying('assistant', 'A later reply.'));
  await page.getByText('A later reply.').waitFor();
  assert.ok(await whole.isVisible(), 'an update closed what was open');

  await search(page, hostile);
  await shows('.hits a');
  await search(page, '100%/nowhere');
  await page.getByText('Nothing matches “100%/nowhere”.').waitFor();

  await page.getByRole('link', { name: 'Adapters' }).click();
  mkdirSync(pleat.adapters, { recursive: true });
  writeFileSync(join(pleat.adapters, 'gemini.wasm'), hostile);
  await page.locator('.adapter', { hasText: 'gemini' }).getByText('stale', { exact: true }).waitFor();
  assert.deepEqual(alarms, []);

  await assert.rejects(page.evaluate(() => document.write('<b>markup</b>')), /TrustedHTML/);
  await page.goto(`${pleat.url}/_pleat/#/c/ffffffffffffffff`);
  await page.getByText('There is no such conversation').waitFor();
});

test('a token holder sees only their own conversations and traffic', async (t) => {
  const [ada, bob] = ['a'.repeat(48), 'b'.repeat(48)];
  const pleat = await startPleat(t, `[access.tokens]\nada = "${ada}"\nbob = "${bob}"\n`);
  for (const [token, prompt] of [[ada, 'The work of one.'], [bob, 'The work of another.']]) {
    const { send } = await startChat(t, pleat.url, { headers: { 'x-pleat-token': token } });
    await send([saying('user', prompt)], saying('assistant', 'Done.'));
  }
  const { send: bypass } = await startChat(t, pleat.url, { headers: { 'x-pleat-token': bob, 'x-pleat-bypass': '1' } });
  await bypass([saying('user', 'Hello.')], saying('assistant', 'Hello.'));

  await assert.rejects(visit(t, `${pleat.url}/_pleat/`), /AUTH/);
  const { page, alarms } = await visit(t, `${pleat.url}/_pleat/`, { httpCredentials: { username: 'anyone', password: ada } });
  await page.locator('.tiles > div', { hasText: 'Requests not folded' }).getByText('0', { exact: true }).waitFor();
  assert.deepEqual(await page.locator('td a').allInnerTexts(), ['The work of one.']);
  await page.locator('td a').click();
  await page.getByText('Done.').waitFor();
  assert.deepEqual(alarms, []);
  const { page: linked } = await visit(t, page.url().replace('//', `//anyone:${ada}@`) + '?show=m00002');
  await linked.locator('.sought').getByText('Done.').waitFor();
  await linked.getByRole('link', { name: 'What the model sees' }).click();
  await linked.locator('.step:not(.sought)').getByText('Done.').waitFor();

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

  const { page, alarms } = await visit(t, `${proxy.url}/_pleat/`);
  await page.getByText('text commands in place of its tools').first().click();
  await page.getByText('Zorblax</xmp> has too many tools').waitFor();
  await photograph(page, 'refusal');
  assert.deepEqual(alarms, []);
});

test('a shadow and a rollback are shown on their adapter', async (t) => {
  const pleat = await startPleat(t, '[context]\nrecent_tokens = 500\n');
  const { page } = await visit(t, `${pleat.url}/_pleat/#/adapters`);
  // The guest that fails on order, as an adapter for Chat Completions.
  const faulty = readFileSync(new URL('../../adapters/built/hostile.wasm', import.meta.url));
  faulty.write('DISGUISE;route=/chat/completions;', faulty.indexOf('DISGUISE;   '));
  const card = (/** @type {string} */ name) => page.locator(`.adapter[data-place="${name}"]`);
  mkdirSync(pleat.adapters, { recursive: true });

  writeFileSync(join(pleat.adapters, 'openai-chat.shadow.wasm'), faulty);
  await card('openai-chat.shadow').getByText('Shadowing openai-chat').waitFor();
  await (await startChat(t, pleat.url)).send([saying('user', 'Hi.')], saying('assistant', 'Hello.'));
  await card('openai-chat.shadow').getByText('Differed in 1 of 1 exchange').waitFor();

  writeFileSync(join(pleat.adapters, 'openai-chat.wasm'), faulty);
  await card('openai-chat').getByText('from a file').waitFor();
  const { send } = await startChat(t, pleat.url, { model: 'parse panic' });
  for (let fault = 0; fault < 3; fault++) await send([saying('user', 'Hi.')], saying('assistant', 'Hello.')).catch(() => {});
  for (const text of ['rolled-back', 'stale']) await card('openai-chat').getByText(text, { exact: true }).waitFor();
  await card('openai-chat').getByText(/, built in$/).waitFor();
  await photograph(page, 'rollback');
});

test('the list is searched, sorted and paged, and holds still under the pointer', async (t) => {
  const pleat = await startPleat(t, '[context]\nrecent_tokens = 500\n');
  const chats = [];
  for (let number = 0; number < 53; number++) {
    chats.push(await startChat(t, pleat.url));
    await chats[number].send([saying('user', `Task ${number}: ${'more '.repeat(number === 7 ? 900 : 1)}`)], saying('assistant', 'Done.'));
  }
  const { page, alarms } = await visit(t, `${pleat.url}/_pleat/`);
  const begins = (/** @type {string} */ title) => page.locator('tbody tr:first-child', { hasText: title }).waitFor();
  await begins('Task 52:');
  await page.getByRole('link', { name: 'Next' }).click();
  await begins('Task 2:');
  await page.reload();
  await page.getByRole('link', { name: 'Task 1:' }).click();
  await page.getByText('Done.').waitFor();
  await page.goBack();
  await page.getByText('51–53 of 53').waitFor();

  await page.getByRole('link', { name: 'Tokens sent' }).click();
  await begins('Task 7:');
  await page.getByRole('searchbox').pressSequentially('task 41:');
  await page.getByText('1 conversation', { exact: true }).waitFor();
  await page.reload();
  await begins('Task 41:');
  await page.getByRole('searchbox').fill('zorblax');
  await page.getByText('No conversation matches “zorblax”.').waitFor();

  await page.getByRole('link', { name: 'Conversations' }).click();
  await page.getByRole('link', { name: 'Task 51:' }).hover();
  await chats[3].send([saying('user', 'Go on.')], saying('assistant', 'Done again.'));
  await page.getByText('The list has changed.').waitFor();
  await begins('Task 52:');
  await page.getByRole('button', { name: 'Update' }).click();
  await begins('Task 3:');
  assert.deepEqual(alarms, []);
});

test('a fork is told from its conversation, and shows where it begins, at any width', async (t) => {
  const pleat = await startPleat(t, '[context]\nrecent_tokens = 500\n');
  const title = 'Find out why the nightly export drops the last row of each file';
  const { send, messages } = await startChat(t, pleat.url);
  await send([saying('user', title), ...toolSteps(12, () => 'unbroken'.repeat(300))], folding('m00002', 'm00005', 'An early look.'), saying('assistant', 'Found it.'));
  await send([saying('user', 'Fix it.')], saying('assistant', 'Fixed.'));
  messages.splice(-2);
  await send([saying('user', 'Only explain it.')], saying('assistant', 'Explained.'));

  for (const width of [320, 390, 800, 1280]) {
    const { page, alarms } = await visit(t, `${pleat.url}/_pleat/`, { viewport: { width, height: 800 } });
    const fits = async () => assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${page.url()} at ${width}`);
    const [parent, fork] = [0, 1].map((index) => page.locator('.title').nth(index));
    await fork.getByText('fork', { exact: true }).waitFor();
    assert.equal(await parent.innerText(), title);
    assert.ok(await parent.evaluate((it) => it.scrollHeight <= it.clientHeight && it.scrollWidth <= it.clientWidth), 'the title is cut');
    assert.ok(Number((await fork.boundingBox())?.x) > Number((await parent.boundingBox())?.x));
    await fits();
    await fork.click();
    await page.locator('main header').getByRole('link', { name: 'm00015' }).click();
    assert.match(await page.locator('.sought').innerText(), /^This fork begins here[^]*Only explain it/);
    await page.locator('.chart').getByText('fork', { exact: true }).waitFor();
    await row(page, 'm00013').locator('summary').last().click();
    await row(page, 'm00013').locator('pre').waitFor();
    await fits();
    if (width === 1280) await photograph(page, 'fork');
    await page.getByRole('link', { name: 'Adapters' }).click();
    await page.locator('.adapter').first().waitFor();
    await fits();
    assert.deepEqual(alarms, []);
    await page.close();
  }
});

test('the figures explain themselves', async (t) => {
  const pleat = await startPleat(t, '[context]\nwindow = 60000\nrecent_tokens = 500\n');
  const { send } = await startChat(t, pleat.url);
  const output = (/** @type {number} */ number) => `output ${number} ${'of some length '.repeat(500)}`;
  await send([saying('user', 'Build it.'), ...toolSteps(16, output)], folding('m00005', 'm00007', 'The middle.'), saying('assistant', 'Folded.'));
  await send([saying('user', 'Go on.')], folding('m00002', 'm00003', 'The start.'), calling('call_open', 'decompress', { blockId: 'b1' }), saying('assistant', 'Read.'));
  await send([saying('user', 'And on.'), ...toolSteps(8, output, 16)], folding('m00008', 'm00020', 'The rest.'), saying('assistant', 'Folded.'));
  await send([saying('user', 'More.'), ...toolSteps(10, output, 24)], saying('assistant', 'Done.'));
  const { page, alarms } = await visit(t, `${pleat.url}/_pleat/`);
  await page.locator('td a').click();

  await page.getByText('the agent would have compacted its history here').waitFor();
  assert.equal(await page.locator('.chart path.drop.assumed').count(), 1);
  await row(page, 'b3').getByRole('button').click();
  assert.match(await row(page, 'm00020').locator('.sizes').innerText(), /\+ \d(\.\d+)?k hidden/);
  await page.locator('h1').scrollIntoViewIfNeeded();
  await photograph(page, 'figures');
  assert.deepEqual(alarms, []);
});

test('the ranges of two blocks do not overlap where one holds a step that the other left', async (t) => {
  const pleat = await startPleat(t, '[context]\nrecent_tokens = 500\n');
  const { send } = await startChat(t, pleat.url);
  const steps = (/** @type {number} */ first) => toolSteps(8, (number) => `output ${number} ${'of some length '.repeat(50)}`, first);
  const pasted = saying('user', 'A line of a pasted log.\n'.repeat(3000));
  await send([saying('user', 'Build it.'), ...steps(0), pasted, ...steps(8), ...steps(16)], folding('m00002', 'm00014', 'Around the log.'), saying('assistant', 'Done.'));
  await send([saying('user', 'Go on.'), ...steps(24)], folding('m00010', 'm00020', 'The log, and more.'), saying('assistant', 'Done.'));
  const { page } = await visit(t, `${pleat.url}/_pleat/#/`);
  await page.locator('td a').click();
  assert.match(await row(page, 'b1').innerText(), /m00002–m00009, m00011–m00014 · 12 steps/);
  assert.match(await row(page, 'b2').innerText(), /m00010, m00015–m00020 · 7 steps/);
});
