// The protocol's messages: what one says, and how the host's entries are written as messages.

/** @import * as wit from "pleat:adapter/types@0.1.0" */
/** @import { JsonObject } from "./spans.js" */

import { decode, dump, encode, load, string, withCommas, withMember } from "./spans.js";

const MARKER = "[pleat] ";

/**
 * @param {JsonObject} message
 * @returns {wit.Role}
 */
export const roleOf = ({ role }) => (["system", "assistant", "tool"].includes(role) ? role : "user");

/**
 * Parts must not depend on the order of keys.
 * @param {string} _key
 * @param {any} value
 */
const sortKeys = (_key, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/**
 * @param {JsonObject} message
 * @returns {wit.Part[]}
 */
export function partsOf(message) {
  const [thinking, text] = [string(message, "thinking"), string(message, "content")];
  const images = Array.from(message.images ?? [], (data) => ({
    mediaType: "image/png",
    data: String(data).toWellFormed(),
  }));
  if (roleOf(message) === "tool") {
    const [callId, name] = [string(message, "tool_call_id"), string(message, "tool_name")];
    return [{ tag: "result", val: { callId, name, text, images, isError: false } }];
  }
  /** @type {wit.Part[]} */
  const parts = [];
  if (thinking) parts.push({ tag: "reasoning", val: thinking });
  if (text) parts.push({ tag: "text", val: text });
  for (const image of images) parts.push({ tag: "image", val: image });
  for (const call of message.tool_calls ?? []) {
    const [id, name] = [string(call, "id"), string(call.function, "name")];
    const given = JSON.stringify(call.function.arguments ?? {}, sortKeys);
    parts.push({ tag: "call", val: { id, name, arguments: given } });
  }
  return parts;
}

/** @param {wit.Entry} entry */
export function build({ content, notes }) {
  const messages = messagesOf(content);
  const last = messages.at(-1);
  if (notes.length && last) {
    const text = [string(load(last), "content"), ...notes].join("\n\n");
    messages.splice(-1, 1, withMember(last, "content", dump(text)));
  }
  return withCommas(messages);
}

/**
 * @param {wit.Content} content
 * @returns {Uint8Array[]}
 */
function messagesOf({ tag, val }) {
  switch (tag) {
    case "client":
      return [...edit(val), ...val.answers.map(answer)];
    case "round":
      return replay(val);
    case "call": {
      const call = { id: val.id, function: { name: val.name, arguments: JSON.parse(val.arguments) } };
      return [dump({ role: "assistant", content: "", tool_calls: [call] })];
    }
    case "answers":
      return val.map(answer);
    case "text":
      return [dump({ role: val.role, content: val.text })];
  }
}

/** @param {wit.Answer} given */
const answer = ({ result }) =>
  dump({ role: "tool", content: result.text, tool_name: result.name, tool_call_id: result.callId });

/** @param {wit.ClientEntry} client */
function edit(client) {
  let raw = client.message;
  const message = load(raw);
  const original = string(message, "content");
  let text = withoutMarkers(original, client.markers);
  if (client.clip && roleOf(message) === "tool") text = clipped(text, client.clip);
  text = (client.tag ?? "") + text;
  if (text !== original) {
    if (!text.trim() && !message.tool_calls?.length) return [];
    raw = withMember(raw, "content", dump(text));
  }
  if (client.reasoning !== "keep" && message.thinking) raw = withMember(raw, "thinking", dump(""));
  return [raw];
}

/**
 * @param {string} text
 * @param {wit.Markers} markers
 */
function withoutMarkers(text, markers) {
  if (markers === "keep") return text;
  const lines = text.split("\n");
  const skipped = markers === "strip" ? 0 : lines.findLastIndex((it) => it.startsWith(MARKER)) + 1;
  return lines.filter((line, nth) => nth >= skipped && !line.startsWith(MARKER)).join("\n");
}

/**
 * @param {string} text
 * @param {wit.Clip} clip
 */
function clipped(text, { keepBytes, notice }) {
  const [bytes, half] = [encode(text), Math.floor(keepBytes / 2)];
  if (bytes.length <= keepBytes) return text;
  return decode(bytes.subarray(0, half)) + notice + decode(bytes.subarray(bytes.length - half));
}

/** @param {wit.RoundEntry} round */
function replay(round) {
  /** @type {JsonObject} */
  const { tool_calls: calls = [], ...message } = JSON.parse(round.message)[0];
  message.content = round.lead + message.content;
  if (round.reasoning !== "keep") delete message.thinking;
  const kept = round.calls.flatMap((id, nth) =>
    typeof id === "string" ? [{ ...calls[nth], ...(id && { id }) }] : [],
  );
  if (kept.length) message.tool_calls = kept;
  return kept.length || message.content ? [dump(message)] : [];
}
