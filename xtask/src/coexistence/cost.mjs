// CPU time of one reply inside Node, every thread counted, above a provider that only hands Pi
// the same number of ready-made events. The backend is another process.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { createAssistantMessageEventStream, normalizeContext } from "@earendil-works/pi-ai";
import { getApiProvider, getModel } from "@earendil-works/pi-ai/compat";

const RUNS = 7;
const [installed, apiKey, textUrl, callUrl] = process.argv.slice(2);
// Pi's loader lends an extension its packages. Here they are found by being beside it.
const copy = new URL("./measured/", import.meta.url);
cpSync(installed, copy, { recursive: true });
const { Host } = await import(new URL("pi/host.js", copy));
const { stream } = await import(new URL("pi/stream.js", copy));

const context = normalizeContext({ messages: [{ role: "user", content: "Go", timestamp: 1 }] });
const hooks = { onPayload: async (payload) => payload, onProviderStreamEvent: async () => {} };

async function measure(start) {
  const runs = [];
  for (let run = 0; run < RUNS; run++) {
    const [before, reply] = [process.cpuUsage(), start()];
    let events = 0;
    for await (const _ of reply) events++;
    const { user, system } = process.cpuUsage(before);
    runs.push({ ms: (user + system) / 1000, events, message: await reply.result() });
  }
  return runs.toSorted((a, b) => a.ms - b.ms)[RUNS >> 1];
}

function readyMade({ events, message }) {
  const reply = createAssistantMessageEventStream();
  for (let at = 1; at < events; at++) reply.push({ type: "text_delta", contentIndex: 0, delta: "x", partial: message });
  reply.push({ type: "done", reason: "stop", message });
  return reply;
}

async function cost(start) {
  const measured = await measure(start);
  return { ...measured, above: measured.ms - (await measure(() => readyMade(measured))).ms };
}

for (const [name, baseUrl] of [["100,000 deltas", textUrl], ["256 KB call", callUrl]]) {
  for (const transport of ["sse", "websocket"]) {
    const model = { ...getModel("openai-codex", "gpt-6.3-astra"), baseUrl };
    const options = { ...hooks, apiKey, transport, sessionId: "cost" };
    // As in a session, so that the reply is streamed and goes through the planner.
    const host = new Host({ getSettings: () => ({ transport }) });
    host.ctx = { isProjectTrusted: () => false, sessionManager: { getSessionId: () => "cost", getBranch: () => [] } };
    const ours = await cost(() => stream(host, model, context, options));
    await host.close();
    const theirs = await cost(() => getApiProvider(model.api).streamSimple(model, context, { ...options, sessionId: undefined }));

    const content = ({ message }) => message.content.map((block) => block.text ?? block.arguments);
    assert(JSON.stringify(content(theirs)).length > 250_000, theirs.message.errorMessage);
    assert.deepEqual(content(ours), content(theirs));
    const show = ({ above, events }) => `${above.toFixed(1)} ms in ${events} events`;
    const ratio = ours.above / theirs.above;
    console.log(`  ${name}, ${transport}: Holdfast ${show(ours)}, pi-ai ${show(theirs)}, ratio ${ratio.toFixed(2)}`);
    if (ratio > 0.5) process.exitCode = 1;
  }
}
