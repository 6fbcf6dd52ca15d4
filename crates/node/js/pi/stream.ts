// The provider: one of Pi's requests through the addon.

import type { Api, AssistantMessageEventStream, Model, SimpleStreamOptions, TranscriptContext } from "@earendil-works/pi-ai";
import { batches, describe } from "../shared/addon.js";
import { outline } from "./branch.js";
import { type Event, priced } from "./events.js";
import type { Host } from "./host.js";
import { Reply } from "./message.js";
import { review } from "./payload.js";
import { send } from "./request.js";

export function stream(host: Host, model: Model<Api>, context: TranscriptContext, options: SimpleStreamOptions): AssistantMessageEventStream {
  const reply = new Reply(model);
  run(host, model, context, options, reply).catch((error) => reply.finish({ stopReason: "error", wordings: [describe(error)] }));
  return reply.events;
}

async function run(host: Host, model: Model<Api>, context: TranscriptContext, options: SimpleStreamOptions, reply: Reply): Promise<void> {
  const { sessionId: session, apiKey, headers, maxTokens, toolChoice, reasoning: level } = options;
  const manager = host.ctx?.sessionManager;
  // Summaries and extensions' requests come without the agent's hooks. Cache warming comes with them.
  const isTurn = manager && options.onPayload && !options.disableContinuation && session === manager.getSessionId();
  if (isTurn) host.headers = headers;
  const branch = isTurn ? outline(manager.getBranch()) : undefined;
  const call = await send(host, model, context.messages, { apiKey, headers, level, session, maxTokens, toolChoice, branch });

  let hasBegun = false;
  for await (const batch of batches<Event>(call, options.signal)) {
    for (const event of batch) {
      if (event.type === "frame" && !hasBegun) {
        hasBegun = true;
        await options.onResponse?.({ status: 200, headers: {} }, model);
        reply.begin();
      }
      switch (event.type) {
        case "start":
          reply.start(event.block);
          break;
        case "delta":
          reply.add(event.at, event.text);
          break;
        case "end":
          reply.end(event.at, event.signed, event.arguments);
          break;
        case "frame":
          await options.onProviderStreamEvent?.(event.delta === null ? event.data : { ...event.data, delta: event.delta }, model);
          break;
        case "payload":
          call.answer(await review(event.json, call, async (payload) => options.onPayload?.(payload, model)));
          break;
        case "notice":
          host.notify(event.text, event.level);
          break;
        case "checkpoint":
          host.pi.appendEntry(event.record.kind, event.record);
          host.pi.appendUsage({ kind: "compaction", provider: model.provider, model: model.id, usage: priced(model, event.usage) });
          break;
        case "finish":
          reply.finish(event);
      }
    }
  }
}
