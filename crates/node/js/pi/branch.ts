// A session's entries, for the addon and for providers that cannot read a checkpoint.

import { type SessionEntry, buildSessionContext, convertToLlm, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import { toJson } from "../shared/addon.js";
import { mark } from "./history.js";
import type { Host } from "./host.js";

export type AgentMessage = ReturnType<typeof sessionEntryToContextMessages>[number];

/** Pi never changes an entry, and gives the same objects each time. */
const outlines = new WeakMap<SessionEntry, string>();

/** The entries as JSON, with marks in place of their content, which may run to many megabytes. */
export function outline(branch: SessionEntry[]): string {
  for (const entry of branch) if (!outlines.has(entry)) outlines.set(entry, toJson(outlineOf(entry)));
  return `[${branch.map((entry) => outlines.get(entry)).join()}]`;
}

function outlineOf(entry: SessionEntry): object {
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
}

/** If the summary in the context is an older extension's placeholder, the messages behind it. */
export function hiddenByStub(host: Host, branch: SessionEntry[]): AgentMessage[] | undefined {
  const compactions = branch.filter((entry) => entry.type === "compaction");
  const newest = compactions.at(-1);
  // Pi's own compactions have no `kind`, and need no addon.
  if (!newest || !Object.hasOwn(newest.details ?? {}, "kind")) return undefined;
  const stubs = new Set(host.addon.stubs(outline(compactions)));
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
