// Copies Preact, at the version in package.json, to the dashboard's files. With --check, it only fails
// if they differ.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';

const read = (/** @type {string} */ path) => readFileSync(new URL(`node_modules/preact/${path}`, import.meta.url), 'utf8');
const notice = `/*! Preact ${JSON.parse(read('package.json')).version}, under the MIT licence in LICENSE beside this file */\n`;

/** A browser cannot resolve a package's name, and the source maps are not served. */
const script = (/** @type {string} */ path) => notice + read(path).replace('from"preact"', 'from"./preact.js"').replace(/\/\/# sourceMappingURL.*\n?/, '');

const files = { 'preact.js': script('dist/preact.mjs'), 'hooks.js': script('hooks/dist/hooks.mjs'), LICENSE: read('LICENSE') };
for (const [name, content] of Object.entries(files)) {
  const file = new URL(`../../host/src/pages/dashboard/vendor/${name}`, import.meta.url);
  if (process.argv.includes('--check')) assert.ok(readFileSync(file, 'utf8') === content, `${name} differs: run \`npm run vendor\``);
  else writeFileSync(file, content);
}
