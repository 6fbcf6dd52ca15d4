// Pi's manual, threshold and overflow compactions: a checkpoint, and a real summary beside it.

import type { Api, Model } from "@earendil-works/pi-ai";
import {
  type CompactionResult,
  type ExtensionContext,
  type SessionBeforeCompactEvent,
  buildSessionContext,
  convertToLlm,
} from "@earendil-works/pi-coding-agent";
import { batches } from "../shared/addon.js";
import { type AgentMessage, outline, withoutStub } from "./branch.js";
import { type Event, priced } from "./events.js";
import type { Host } from "./host.js";
import { send, withoutImages } from "./request.js";

export async function compact(
  host: Host,
  ctx: ExtensionContext,
  model: Model<Api>,
  { branchEntries, customInstructions, preparation, signal }: SessionBeforeCompactEvent,
  hidden: AgentMessage[] | undefined,
): Promise<CompactionResult> {
  const all = convertToLlm(withoutStub(buildSessionContext(branchEntries).messages, hidden));
  const messages = host.pi.getSettings().images?.blockImages ? withoutImages(all, "Image reading is disabled.") : all;
  const auth = await ctx.modelRegistry.getApiKeyAndHeaders(model);
  if (!auth.ok) throw new Error(auth.error);
  const call = await send(host, { ...model, baseUrl: auth.baseUrl ?? model.baseUrl }, messages, {
    apiKey: auth.apiKey,
    headers: { ...auth.headers, ...host.headers },
    level: ctx.thinkingLevel,
    session: ctx.sessionManager.getSessionId(),
    branch: outline(branchEntries),
    compaction: { focus: customInstructions },
  });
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
