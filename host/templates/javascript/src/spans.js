// Finds and replaces values inside JSON bytes, leaving every other byte as it was.

/** @import * as wit from "pleat:adapter/types@0.1.0" */
/** @typedef {Record<string, any>} JsonObject */

// JavaScript's JSON functions recurse, and the sandbox's stack is small.
const MAX_DEPTH = 200;
const [QUOTE, BACKSLASH] = [0x22, 0x5c];
const [OPENING, CLOSING, BETWEEN] = ["[{", "]}", " \t\r\n,:"].map((letters) =>
  Array.from(letters, (letter) => letter.charCodeAt(0)),
);

/** @param {string} text */
export const encode = (text) => new TextEncoder().encode(text);
/** @param {Uint8Array} bytes */
export const decode = (bytes) => new TextDecoder().decode(bytes);
/** @param {unknown} value */
export const dump = (value) => encode(JSON.stringify(value));

/** @param {(Uint8Array | string)[]} pieces */
export function concat(...pieces) {
  const all = pieces.map((piece) => (typeof piece === "string" ? encode(piece) : piece));
  const joined = new Uint8Array(all.reduce((length, piece) => length + piece.length, 0));
  let at = 0;
  for (const piece of all) {
    joined.set(piece, at);
    at += piece.length;
  }
  return joined;
}

/** @param {Uint8Array[]} values */
export const withCommas = (values) => concat(...values.flatMap((value) => [",", value]).slice(1));

/**
 * Where the string, number or word that begins at `start` ends.
 * @param {Uint8Array} text
 * @param {number} start
 */
function scalarEnd(text, start) {
  let at = start + 1;
  if (text[start] !== QUOTE) {
    while (at < text.length && !BETWEEN.includes(text[at]) && !CLOSING.includes(text[at])) at++;
    return at;
  }
  while (at < text.length && text[at] !== QUOTE) at += text[at] === BACKSLASH ? 2 : 1;
  return at + 1;
}

/**
 * Where the items of the array at `at` stand; for an object, keys and values in turn.
 * @param {Uint8Array} text
 * @returns {wit.Span[]}
 */
function children(text, at = 0) {
  const found = [];
  let [depth, start] = [0, at];
  while (at < text.length) {
    const byte = text[at];
    if (BETWEEN.includes(byte)) {
      at++;
      continue;
    }
    if (depth === 1) start = at;
    if (OPENING.includes(byte)) {
      at++;
      if (++depth > MAX_DEPTH) throw new RangeError(`JSON nested over ${MAX_DEPTH} deep`);
      continue;
    }
    if (CLOSING.includes(byte)) [at, depth] = [at + 1, depth - 1];
    else at = scalarEnd(text, at);
    if (depth <= 0) break;
    if (depth === 1) found.push({ start, end: at });
  }
  return found;
}

/**
 * @param {Uint8Array} text
 * @returns {JsonObject}
 */
export function load(text) {
  children(text);
  const value = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(text));
  if (value?.constructor !== Object) throw new TypeError("not a JSON object");
  return value;
}

/**
 * A member as text that can cross to the host, which takes no lone surrogate.
 * @param {JsonObject} object
 * @param {string} key
 */
export const string = (object, key) => String(object[key] ?? "").toWellFormed();

/**
 * @param {Uint8Array} text
 * @param {string} key
 */
function member(text, key) {
  const spans = children(text);
  /** @param {wit.Span} span */
  const isKey = ({ start, end }) => JSON.parse(decode(text.subarray(start, end))) === key;
  return spans.findLast((_, nth) => nth % 2 === 1 && isKey(spans[nth - 1]));
}

/**
 * @param {Uint8Array} text
 * @param {string} key
 */
export function items(text, key) {
  const array = member(text, key);
  return array ? children(text, array.start) : [];
}

/**
 * @param {Uint8Array} text
 * @param {string} key
 * @param {Uint8Array} value
 */
export function withMember(text, key, value) {
  const old = member(text, key);
  if (old) return concat(text.subarray(0, old.start), value, text.subarray(old.end));
  const end = text.lastIndexOf("}".charCodeAt(0));
  const comma = children(text).length ? "," : "";
  return concat(text.subarray(0, end), comma, dump(key), ":", value, text.subarray(end));
}

/**
 * Runs `read`, and gives the host a reason if the JSON has an unexpected shape. The reason is logged,
 * so it must not quote the JSON.
 * @template T
 * @param {string} what
 * @param {() => T} read
 */
export function reading(what, read) {
  try {
    return read();
  } catch (error) {
    // A thrown string becomes the error of the WIT's `result`.
    throw `not ${what} (${error instanceof Error ? error.name : "unknown"})`;
  }
}
