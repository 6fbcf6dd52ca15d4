// A session's entries, for the addon and for providers that cannot read a checkpoint.

import { type SessionEntry, buildSessionContext, convertToLlm, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import { toJson } from "../shared/addon.js";
import { mark } from "./history.js";
import type { Host } from "./host.js";

export type AgentMessage = ReturnType<typeof sessionEntryToContextMessages>[number];

/** The entries with marks in place of their content, which may run to many megabytes. */
export function outline(branch: SessionEntry[]): object[] {
  return branch.map((entry) => {
    const { type, id, parentId } = entry;
    const outlined = { type, id, parentId, marks: convertToLlm(sessionEntryToContextMessages(entry)).map(mark) };
    switch (entry.type) {
      case "message": {
        const { message } = entry;
        return { ...outlined, message: { role: message.role, stopReason: "stopReason" in message ? message.stopReason : undefined } };
      }
      case "compaction":
        return { ...outlined, summary: "", details: entry.details, firstKeptEntryId: entry.firstKeptEntryId };
      case "custom":
        return /^(holdfast|openai-codex)-/.test(entry.customType) ? entry : outlined;
      case "context_edit":
        return { ...outlined, targetId: entry.targetId };
      default:
        return outlined;
    }
  });
}

/** If the summary in the context is an older extension's placeholder, the messages behind it. */
export function hiddenByStub(host: Host, branch: SessionEntry[]): AgentMessage[] | undefined {
  const compactions = branch.filter((entry) => entry.type === "compaction");
  const newest = compactions.at(-1);
  // Pi's own compactions have no `kind`, and need no addon.
  if (!newest || !Object.hasOwn(newest.details ?? {}, "kind")) return undefined;
  const stubs = new Set(host.addon.stubs(toJson(outline(compactions))));
  if (!stubs.has(newest.id)) return undefined;

  const inert = ({ id, parentId, timestamp }: SessionEntry): SessionEntry => ({ type: "custom", customType: "", id, parentId, timestamp });
  const spoken = (entries: SessionEntry[]) => buildSessionContext(entries).messages.filter((it) => it.role !== "system");
  const whole = spoken(branch.map((entry) => (stubs.has(entry.id) ? inert(entry) : entry)));
  const afterStub = spoken(branch).length - 1;
  return whole.slice(0, Math.max(0, whole.length - afterStub));
}

export function withoutStub(messages: AgentMessage[], hidden: AgentMessage[] | undefined): AgentMessage[] {
  return messages.flatMap((message) => (hidden && message.role === "compactionSummary" ? hidden : [message]));
}
