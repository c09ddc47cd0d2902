// Reading a long conversation while it grows, folds and goes wrong.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { isInView, photograph, row, search, settled, topOf, visit } from './browser.js';
import { calling, folding, saying, startChat, startPleat, toolSteps } from './rig.js';

/** @import { TestContext } from 'node:test' */
/** @import { Locator, Page } from 'playwright-core' */

/** That of the step m00002 has the number 0. */
const output = (/** @type {number} */ number) => `built target${number}\n${'a line of the log\n'.repeat(12)}`;

/**
 * The page of a conversation with so many steps, of which those up to `foldedTo` are in b1.
 * @param {TestContext} t
 * @param {number} steps
 * @param {string} foldedTo
 */
async function reading(t, steps, foldedTo, outputOf = output) {
  const pleat = await startPleat(t, '[context]\nrecent_tokens = 500\n');
  const chat = await startChat(t, pleat.url);
  await chat.send([saying('user', 'Build it all.'), ...toolSteps(steps, outputOf)], folding('m00002', foldedTo, 'The first part.'), saying('assistant', 'All built.'));
  const { page, alarms } = await visit(t, `${pleat.url}/_pleat/`);
  await page.locator('td a').click();
  await settled(page);
  return { pleat, page, alarms, ...chat };
}

/** @type {(locator: Locator, y: number) => Promise<void>} */
const scrollTo = (locator, y) => locator.evaluate((element, y) => window.scrollBy(0, element.getBoundingClientRect().top - y), y);

/** @type {(locator: Locator, y: number) => Promise<void>} */
async function assertAt(locator, y) {
  const top = await topOf(locator);
  assert.ok(Math.abs(top - y) <= 2, `it is at ${top}, not at ${y}`);
}

/** @type {(page: Page) => Promise<string>} */
const selected = (page) => page.evaluate(() => String(getSelection()));

test('a reload, a copy of the address and Back lead to the same place', async (t) => {
  const { page, alarms } = await reading(t, 400, 'm00300');
  await row(page, 'b1').getByRole('button').click();
  await scrollTo(row(page, 'm00170'), 300);
  await row(page, 'm00220').locator('summary').last().click();
  await scrollTo(row(page, 'm00220'), -100);
  await page.waitForURL(/at=m00220&y=-100/);
  const isThere = async (/** @type {Page} */ page) => {
    await row(page, 'm00220').locator('pre', { hasText: 'built target218' }).waitFor();
    await settled(page);
    await assertAt(row(page, 'm00220'), -100);
  };

  await page.reload();
  await isThere(page);
  await isThere((await visit(t, page.url())).page);
  await page.getByRole('link', { name: 'What the model sees' }).click();
  await row(page, 'm00301').waitFor();
  await page.goBack();
  await isThere(page);

  await scrollTo(row(page, 'm00170'), 100);
  await scrollTo(row(page, 'm00120'), 100);
  await row(page, 'b1').waitFor({ state: 'detached' });
  await page.getByRole('link', { name: 'First', exact: true }).click();
  await row(page, 'b1').getByRole('button').click();
  await row(page, 'm00301').waitFor();
  assert.deepEqual(alarms, []);
});

test('what is being read stays open, in place, focused and selected through growth and folds', async (t) => {
  const { page, alarms, send } = await reading(t, 90, 'm00010');
  const summary = row(page, 'm00050').locator('summary').last();
  await summary.click();
  const text = row(page, 'm00050').locator('pre');
  await scrollTo(text, 400);
  await text.evaluate((element) => getSelection()?.selectAllChildren(element));
  const stays = async () => {
    await settled(page);
    await assertAt(text, 400);
    assert.match(await selected(page), /^built target48\n/);
    assert.ok(await summary.evaluate((element) => element === document.activeElement));
  };

  await send([saying('user', 'Go on.')], saying('assistant', 'A later reply.'));
  await page.getByText('A later reply.').waitFor();
  await stays();
  await send([saying('user', 'Tidy up.')], folding('m00048', 'm00060', 'Around the reader.'), saying('assistant', 'Done.'));
  await row(page, 'm00050').getByText('b2').waitFor();
  await stays();
  await send([saying('user', 'Again.')], folding('b1', 'b2', 'Over both.'), saying('assistant', 'Done.'));
  await row(page, 'b3').waitFor();
  await stays();
  await photograph(page, 'folded-under-the-reader');

  await page.getByRole('link', { name: 'What the model sees' }).click();
  await row(page, 'm00050').waitFor({ state: 'detached' });
  await settled(page);
  await scrollTo(row(page, 'm00070'), 200);
  await send([saying('user', 'Once more.')], folding('m00061', 'm00075', 'Out of view.'), saying('assistant', 'Done.'));
  await page.getByText('The model no longer sees all of this.').waitFor();
  await assertAt(row(page, 'm00070'), 200);
  await page.getByRole('button', { name: 'Update' }).click();
  await row(page, 'b4').waitFor();
  assert.equal(await row(page, 'm00070').count(), 0);
  assert.deepEqual(alarms, []);
});

test('hits are counted, ordered and paged, and each leads to its match', async (t) => {
  const deep = (/** @type {number} */ number) => (number === 220 ? `${'filler\n'.repeat(900)}the golden needle\n` : '');
  const { page, alarms } = await reading(t, 321, 'm00250', (number) => output(number) + deep(number));
  await search(page, 'log');
  await page.getByText('321 hits').waitFor();
  await page.getByRole('link', { name: 'Oldest' }).click();
  await page.locator('.hits li:first-child', { hasText: 'm00002' }).waitFor();
  await page.getByRole('link', { name: 'Next' }).click();
  await page.getByText('31–60 of 321').waitFor();
  await scrollTo(row(page, 'm00055'), 500);
  const y = await topOf(row(page, 'm00055'));
  await row(page, 'm00055').getByRole('link').click();
  await row(page, 'm00055').locator('pre mark').first().waitFor();
  await settled(page);
  for (const name of ['m00054', 'm00055', 'm00056']) assert.ok(await isInView(row(page, name)), name);
  await page.goBack();
  await page.getByText('31–60 of 321').waitFor();
  await assertAt(row(page, 'm00055'), y);
  await page.getByRole('link', { name: 'Newest' }).click();
  await page.locator('.hits li:first-child', { hasText: 'm00322' }).waitFor();

  await search(page, 'golden needle');
  await page.getByText('1 hit', { exact: true }).waitFor();
  await page.locator('.hits a').click();
  const match = row(page, 'm00222').locator('pre mark');
  await match.waitFor();
  await settled(page);
  assert.ok(await isInView(match));

  await page.locator('.blocks').getByRole('link', { name: 'The first part.' }).click();
  await page.locator('.block.sought').waitFor();
  await settled(page);
  for (const name of ['b1', 'm00002']) assert.ok(await isInView(row(page, name)), name);
  await search(page, 'm00222');
  await page.locator('.sought', { hasText: 'm00222' }).waitFor();
  await settled(page);
  assert.ok(await isInView(row(page, 'm00222')));
  await search(page, 'm999');
  await page.getByText('This conversation has no m00999.').waitFor();
  assert.deepEqual(alarms, []);
});

test('Last follows the conversation until the reader scrolls away', async (t) => {
  const { page, alarms, send } = await reading(t, 300, 'm00010');
  await page.getByRole('link', { name: 'Last' }).click();
  const follows = async (/** @type {string} */ reply) => {
    await page.getByText(reply).waitFor();
    assert.ok(await isInView(page.getByText(reply)), reply);
  };
  await follows('All built.');
  await send([saying('user', 'Go on.'), ...toolSteps(40, output, 300)], saying('assistant', 'Forty more.'));
  await follows('Forty more.');
  await send([saying('user', 'Tidy up.')], folding('m00011', 'm00330', 'Nearly all.'), saying('assistant', 'It is folded.'));
  await follows('It is folded.');
  await page.reload();
  await follows('It is folded.');

  await page.mouse.wheel(0, -400);
  await page.getByRole('link', { name: 'Last' }).waitFor();
  await settled(page);
  const y = await topOf(page.getByText('It is folded.'));
  await send([saying('user', 'More.')], saying('assistant', 'Not followed.'));
  await page.getByText('Not followed.').waitFor();
  await assertAt(page.getByText('It is folded.'), y);
  assert.deepEqual(alarms, []);
});

test('of 10,000 steps, only those near the reader are loaded', async (t) => {
  const { page, alarms } = await reading(t, 10_000, 'm09000', (number) => `built target${number}`);
  await page.getByRole('link', { name: 'Last' }).click();
  await page.getByText('All built.').waitFor();
  await search(page, 'target4321');
  await page.locator('.hits a', { hasText: 'm04323' }).click();
  await page.getByRole('button', { name: '4,263 earlier' }).waitFor();
  assert.equal(await page.locator('.step').count(), 180);
  assert.deepEqual(alarms, []);
});

test('a reply grows as it streams, and keeps a selection to its end', async (t) => {
  const { page, alarms, send, stream } = await reading(t, 12, 'm00004');
  await send([saying('user', 'Look.')], calling('call_status', 'acp_status', {}), saying('assistant', 'Looked.'));
  const reply = await stream([saying('user', 'Tell me.')]);
  reply.say('The first words');
  const step = page.locator('.step', { hasText: 'The first words' });
  await step.getByText('streaming').waitFor();
  await step.locator('.said').evaluate(({ firstChild }) => firstChild && getSelection()?.setBaseAndExtent(firstChild, 4, firstChild, 9));
  reply.say(', and the next');
  await step.getByText('The first words, and the next').waitFor();
  await reply.end();
  await step.getByText('streaming').waitFor({ state: 'detached' });
  assert.equal(await selected(page), 'first');
  assert.deepEqual(alarms, []);
});

test('a request that fails or hangs is announced and made again, and so is a restart', async (t) => {
  const { pleat, page, send } = await reading(t, 40, 'm00020');
  const recovered = () => page.getByRole('alert').waitFor({ state: 'hidden' });
  await page.route(/\/messages/, (route) => route.fulfill({ status: 503, json: { error: { message: 'pleat: the journal is locked' } } }), { times: 2 });
  await row(page, 'b1').getByRole('button').click();
  await page.getByRole('alert').getByText('the journal is locked. Trying again.').waitFor();
  assert.ok(await row(page, 'm00021').isVisible());
  await row(page, 'm00005').locator('summary').last().click();
  await recovered();

  await page.route(/\/api\//, () => {}, { times: 1 });
  await page.getByRole('alert').getByText('pleat is slow to answer').waitFor();
  await photograph(page, 'slow');
  await send([saying('user', 'Go on.')], saying('assistant', 'After the wait.'));
  await page.getByText('After the wait.').waitFor();
  await recovered();

  const text = row(page, 'm00005').locator('pre');
  const y = await topOf(text);
  await pleat.stop();
  await page.getByRole('alert').getByText('pleat does not answer').waitFor();
  await pleat.start();
  await send([saying('user', 'Go on.')], saying('assistant', 'After the restart.'));
  await page.getByText('After the restart.').waitFor();
  await recovered();
  await assertAt(text, y);
});

test('a conversation that is deleted while it is open says so, and leaves the page', async (t) => {
  const { pleat, page } = await reading(t, 12, 'm00004');
  pleat.run('conversations', 'delete', await page.locator('main header code').first().innerText());
  await page.getByText('This conversation has been deleted').waitFor();
  assert.equal(await page.getByText('Build it all.').count(), 0);
  assert.equal(await page.getByRole('alert').count(), 0);
  await page.getByRole('link', { name: 'All conversations' }).click();
  await page.getByText('No conversations yet').waitFor();
});

test('a command from the shell shows at once', async (t) => {
  const { pleat, page, alarms } = await reading(t, 12, 'm00005');
  pleat.run('conversations', 'pin', 'last', 'm3');
  await row(page, 'm00003').getByText('pinned').waitFor();
  pleat.run('conversations', 'pause', 'last');
  await page.getByText('Folding is paused.').waitFor();
  await page.goto(`${pleat.url}/_pleat/#/c/last`);
  await row(page, 'm00003').getByText('pinned').waitFor();
  assert.deepEqual(alarms, []);
});
