// Headless Chromium, noting what it should not see. With SCREENSHOTS set to a folder, pages are saved
// there in both themes, and as wide as a phone.

import { join } from 'node:path';
import { after } from 'node:test';
import { chromium } from 'playwright-core';

import { setting } from './rig.js';

/** @import { TestContext } from 'node:test' */
/** @import { BrowserContextOptions, Locator, Page } from 'playwright-core' */

const WIDE = { width: 1280, height: 940 };

const browser = await chromium.launch({
  executablePath: setting('CHROMIUM'),
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'],
});
after(() => browser.close());

/**
 * Opens `url`. `alarms` lists each script error, refusal by the page's policy, dialog and outside request.
 * @param {TestContext} test
 * @param {string} url
 * @param {BrowserContextOptions} [options]
 */
export async function visit(test, url, options) {
  const page = await browser.newPage({ viewport: WIDE, locale: 'en-US', ...options });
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

/** @type {(page: Page, name: string) => Promise<void>} */
export async function photograph(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (!folder) return;
  await page.setViewportSize({ width: 390, height: 844 });
  await page.screenshot({ path: join(folder, `${name}-phone.png`) });
  await page.setViewportSize(WIDE);
  for (const colorScheme of /** @type {const} */ (['dark', 'light'])) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) });
  }
}

/** @type {(page: Page, name: string) => Locator} */
export const row = (page, name) => page.locator(`[data-place="${name}"]`);

/** @type {(page: Page, words: string) => Promise<void>} */
export async function search(page, words) {
  await page.getByRole('searchbox').fill(words);
  await page.keyboard.press('Enter');
}

/** Waits until the page shows what its address asks for. */
export const settled = (/** @type {Page} */ page) => page.locator('[aria-busy="false"]').waitFor();

/** @type {(locator: Locator) => Promise<number>} */
export const topOf = (locator) => locator.evaluate((element) => element.getBoundingClientRect().top);

/**
 * Whether its first line can be seen, and nothing covers it.
 * @type {(locator: Locator) => Promise<boolean>}
 */
export const isInView = (locator) =>
  locator.evaluate((element) => {
    const [{ left, top }] = element.getClientRects();
    return element.contains(document.elementFromPoint(left + 8, top + 8));
  });
