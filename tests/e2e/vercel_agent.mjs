// The least agent on the Vercel AI SDK: vercel_agent.mjs API BASE_URL KEY MESSAGE
//
// It leaves every option at its default, so the upstream stores each item, and the SDK sends back only
// references to them. It keeps its history in the current folder, and streams every other request.

import { execSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

import { createOpenAI } from "@ai-sdk/openai";
import { generateText, streamText, tool } from "ai";
import { z } from "zod";

const HISTORY = "history.json";
const [, baseUrl, apiKey, message] = process.argv.slice(2);
const model = createOpenAI({ baseURL: `${baseUrl}/v1`, apiKey })("gpt-5.4");
const bash = tool({
  inputSchema: z.object({ command: z.string(), description: z.string() }),
  execute: ({ command }) => execSync(command, { encoding: "utf8" }),
});

/** @type {import("ai").ModelMessage[]} */
const messages = existsSync(HISTORY) ? JSON.parse(readFileSync(HISTORY, "utf8")) : [];
messages.push({ role: "user", content: message });
for (let streamed = true; ; streamed = !streamed) {
  const request = { model, tools: { bash }, messages };
  const result = streamed ? streamText(request) : await generateText(request);
  messages.push(...(await result.responseMessages));
  if ((await result.toolCalls).length === 0) {
    console.log(await result.text);
    break;
  }
}
writeFileSync(HISTORY, JSON.stringify(messages));
