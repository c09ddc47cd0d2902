// The response, one JSON object a line.

/** @import * as wit from "pleat:adapter/types@0.1.0" */
/** @import { JsonObject } from "./spans.js" */

import { partsOf } from "./history.js";
import { concat, decode, dump, load, reading, string, withMember } from "./spans.js";

const NEWLINE = 0x0a;
const NOTHING = new Uint8Array();

/** @returns {JsonObject} */
const emptyMessage = () => ({ role: "assistant", content: "" });

/**
 * @param {JsonObject} message
 * @param {string} key
 * @param {string | JsonObject[]} more
 */
function extend(message, key, more) {
  message[key] = message[key]?.concat(more) ?? more;
}

/** One response to the client, which may take several upstream rounds. */
export class Reply {
  /** @type {Uint8Array} */
  unfinishedLine = NOTHING;
  /** @type {Uint8Array} */
  lastLine = dump({});
  heard = emptyMessage();
  shown = emptyMessage();

  /**
   * @param {string} dialect
   * @param {boolean} streaming
   */
  constructor(dialect, streaming) {
    /** @type {JsonObject} */
    this.origin = { model: dialect };
    this.streaming = streaming;
  }

  beginRound() {
    [this.unfinishedLine, this.heard] = [NOTHING, emptyMessage()];
    return this.streaming ? "application/x-ndjson" : "application/json";
  }

  /**
   * @param {Uint8Array} bytes
   * @param {boolean} end
   * @returns {wit.Parsed}
   */
  parseStream(bytes, end) {
    /** @type {Uint8Array[]} */
    const lines = [];
    let rest = concat(this.unfinishedLine, bytes);
    for (let at; (at = rest.indexOf(NEWLINE)) >= 0; rest = rest.subarray(at + 1)) {
      lines.push(rest.slice(0, at));
    }
    this.unfinishedLine = rest;
    // A response that is not streamed has no newline at its end; nor has one that was cut.
    if (end && decode(rest).endsWith("}")) lines.push(rest);
    const read = () => lines.flatMap((line) => (decode(line).trim() ? this.read(line) : []));
    return { events: reading("a chat response", read) };
  }

  /**
   * @param {Uint8Array} line
   * @returns {wit.Event[]}
   */
  read(line) {
    const chunk = load(line);
    if (chunk.error) {
      return [{ tag: "error", val: { status: 500, message: string(chunk, "error"), upstream: line } }];
    }
    this.origin = { model: chunk.model, created_at: chunk.created_at };
    const message = chunk.message ?? {};
    const [thinking, text] = [string(message, "thinking"), string(message, "content")];
    const calls = message.tool_calls ?? [];
    // A line that carries one thing is passed on as it came. Any other is written anew.
    const isAlone = !chunk.done && [thinking, text, ...calls].filter(Boolean).length === 1;
    const frame = isAlone ? line : NOTHING;
    /** @type {wit.Event[]} */
    const events = [];
    if (thinking) {
      extend(this.heard, "thinking", thinking);
      events.push({ tag: "reasoning", val: { text: thinking, frame } });
    }
    if (text) {
      extend(this.heard, "content", text);
      events.push({ tag: "text", val: { text, frame } });
    }
    for (const call of calls) {
      extend(this.heard, "tool_calls", [call]);
      const own = isAlone ? line : this.lineWith("tool_calls", [call]);
      events.push({ tag: "tool-call", val: { name: string(call.function, "name"), frame: own } });
    }
    if (chunk.done) {
      this.lastLine = line;
      const [inputTokens, outputTokens] = [chunk.prompt_eval_count >>> 0, chunk.eval_count >>> 0];
      const usage = { inputTokens, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens };
      const stop = chunk.done_reason === "length" ? "cut-short" : "finished";
      const round = { id: "", message: JSON.stringify([this.heard]), parts: partsOf(this.heard) };
      events.push({ tag: "usage", val: usage }, { tag: "done", val: { ...round, stop } });
    }
    return events;
  }

  /**
   * @param {string} key
   * @param {string | JsonObject[]} value
   */
  lineWith(key, value) {
    return dump({ ...this.origin, message: { ...emptyMessage(), [key]: value }, done: false });
  }

  /**
   * @param {string} key
   * @param {string | JsonObject[]} value
   * @param {Uint8Array} frame
   */
  show(key, value, frame) {
    extend(this.shown, key, value);
    if (!this.streaming) return NOTHING;
    const isUnchanged = frame.length && (Array.isArray(value) || load(frame).message[key] === value);
    return concat(isUnchanged ? frame : this.lineWith(key, value), "\n");
  }

  /** @param {wit.Delta} delta */
  emitText({ text, frame }) {
    return this.show("content", text, frame);
  }

  /** @param {wit.Delta} delta */
  emitReasoning({ text, frame }) {
    return this.show("thinking", text, frame);
  }

  /** @param {wit.CallDelta} delta */
  emitToolCall({ frame }) {
    return this.show("tool_calls", load(frame).message.tool_calls, frame);
  }

  /** @param {Uint8Array} frame */
  emitOpaque(frame) {
    return frame;
  }

  /** @param {string} line */
  emitMarker(line) {
    const isMidLine = this.shown.content && !this.shown.content.endsWith("\n");
    return this.show("content", `${isMidLine ? "\n" : ""}${line}\n`, NOTHING);
  }

  emitKeepalive() {
    return this.show("content", "", NOTHING);
  }

  /** @param {wit.Completion} completion */
  emitCompletion({ earlierOutputTokens }) {
    let line = this.lastLine;
    const last = load(line);
    const message = this.streaming ? emptyMessage() : this.shown;
    const says = (/** @type {JsonObject} */ it) => JSON.stringify(partsOf(it));
    if (says(last.message ?? {}) !== says(message)) line = withMember(line, "message", dump(message));
    if (earlierOutputTokens) {
      line = withMember(line, "eval_count", dump((last.eval_count ?? 0) + earlierOutputTokens));
    }
    return concat(line, this.streaming ? "\n" : "");
  }

  /**
   * @param {wit.Failure} failure
   * @param {boolean} inStream
   */
  emitError({ message }, inStream) {
    return concat(dump({ error: message }), inStream ? "\n" : "");
  }
}
