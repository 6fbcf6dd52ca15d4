// The extension's provider beside pi-ai's own, above one that only hands Pi as many ready-made events.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { createAssistantMessageEventStream } from "@earendil-works/pi-ai";
import { getApiProvider, getModel } from "@earendil-works/pi-ai/compat";
import { MODEL, WORK, measure, report, steps } from "./cost.mjs";

const [installed, apiKey, baseUrl] = process.argv.slice(2);
// Pi's loader lends an extension its packages. Here they are found by being beside it.
const copy = new URL("./measured/node_modules/", import.meta.url);
cpSync(installed, copy, { recursive: true });
const { Host } = await import(new URL("holdfast-pi/pi/host.js", copy));
const { stream } = await import(new URL("holdfast-pi/pi/stream.js", copy));

const model = { ...getModel("openai-codex", MODEL), baseUrl, contextWindow: 1e9 };
const hooks = { onPayload: async (payload) => payload, onProviderStreamEvent: async () => {} };
const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 2 };

function history(megabytes) {
  return steps(megabytes).flatMap(({ id, signature, input, output }, timestamp) => {
    const content = [{ type: "thinking", thinking: "", thinkingSignature: signature }, { type: "toolCall", id, name: "read", arguments: input }];
    return [
      { role: "assistant", content, api: model.api, provider: model.provider, model: MODEL, usage, stopReason: "toolUse", timestamp },
      { role: "toolResult", toolCallId: id, toolName: "read", content: [{ type: "text", text: output }], isError: false, timestamp },
    ];
  });
}

async function drain(reply) {
  let events = 0;
  for await (const _ of reply) events++;
  const message = await reply.result();
  assert(!message.errorMessage, message.errorMessage);
  return { events, message, content: message.content.map((block) => block.text ?? block.arguments) };
}

function readyMade({ events, message }) {
  const reply = createAssistantMessageEventStream();
  for (let at = 1; at < events; at++) reply.push({ type: "text_delta", contentIndex: 0, delta: "x", partial: message });
  reply.push({ type: "done", reason: "stop", message });
  return reply;
}

/** `open` gives a session's provider. */
async function cost({ prompt, megabytes, isResumed, transport }, open) {
  const [messages, branch] = [history(megabytes), []];
  let send;
  const measured = await measure((run) => {
    messages.push({ role: "user", content: prompt, timestamp: run });
    if (isResumed) branch.length = 0;
    for (const message of messages.slice(branch.length)) {
      branch.push({ type: "message", id: `${branch.length}`, parentId: branch.at(-1)?.id ?? null, message });
    }
    if (run === 0 || isResumed) send = open({ ...hooks, apiKey, transport, sessionId: crypto.randomUUID() });
    // Pi copies the messages for each request.
    const context = { messages: structuredClone(messages) };
    return async () => {
      const result = await drain(send(context, branch));
      if (megabytes) messages.push(result.message);
      return result;
    };
  });
  return { ...measured, ms: measured.ms - (await measure(() => () => drain(readyMade(measured)))).ms };
}

for (const work of WORK) {
  const hosts = [];
  const ours = await cost(work, (options) => {
    const host = new Host({ getSettings: () => ({ transport: work.transport }) });
    hosts.push(host);
    return (context, branch) => {
      host.ctx = { isProjectTrusted: () => false, sessionManager: { getSessionId: () => options.sessionId, getBranch: () => branch } };
      return stream(host, model, context, options);
    };
  });
  await Promise.all(hosts.map((host) => host.close()));
  report(work, ours, await cost(work, (options) => (context) => getApiProvider(model.api).streamSimple(model, context, options)));
}
// pi-ai keeps its sockets for minutes.
process.exit();
