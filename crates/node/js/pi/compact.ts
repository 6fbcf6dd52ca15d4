// Pi's manual, threshold and overflow compactions: a checkpoint, and a real summary beside it.

import type { Api, Message, Model } from "@earendil-works/pi-ai";
import {
  type CompactionResult,
  type ExtensionContext,
  type SessionBeforeCompactEvent,
  buildSessionContext,
  convertToLlm,
} from "@earendil-works/pi-coding-agent";
import { batches, toJson } from "../shared/addon.js";
import { type AgentMessage, outline, withoutStub } from "./branch.js";
import { type Event, priced } from "./events.js";
import { type Host, request } from "./host.js";

export async function compact(
  host: Host,
  ctx: ExtensionContext,
  model: Model<Api>,
  { branchEntries, customInstructions, preparation, signal }: SessionBeforeCompactEvent,
  hidden: AgentMessage[] | undefined,
): Promise<CompactionResult> {
  const all = convertToLlm(withoutStub(buildSessionContext(branchEntries).messages, hidden));
  const messages = host.pi.getSettings().images?.blockImages ? all.map(withoutImages) : all;
  const job = {
    ...request(model, messages, ctx.thinkingLevel),
    session: ctx.sessionManager.getSessionId(),
    branch: outline(branchEntries),
    compaction: { focus: customInstructions },
  };
  const call = host.addon.stream(await host.setupFor(ctx, model), toJson(job));
  const { firstKeptEntryId, tokensBefore } = preparation;
  let result: CompactionResult | undefined;
  for await (const batch of batches<Event>(call, signal)) {
    for (const event of batch) {
      if (event.type === "finish" && event.stopReason !== "stop") throw new Error(event.wordings[0]);
      if (event.type !== "checkpoint" || event.summary === null) continue;
      result = { summary: event.summary, details: event.record, usage: priced(model, event.usage), firstKeptEntryId, tokensBefore };
    }
  }
  if (!result) throw new Error("There is nothing to compact");
  return result;
}

function withoutImages(message: Message): Message {
  if ((message.role !== "user" && message.role !== "toolResult") || typeof message.content === "string") return message;
  return { ...message, content: message.content.filter((block) => block.type !== "image") };
}
