// What the addon sends, as `src/pi` writes it.

import { type Api, type AssistantMessage, type Model, type Usage, calculateCost } from "@earendil-works/pi-ai";
import type { Level } from "./host.js";

type Counts = Omit<Usage, "cost">;

export interface Finish {
  type: "finish";
  stopReason: "stop" | "toolUse" | "length" | "error" | "aborted";
  keepsCalls: boolean;
  wordings: string[];
  usage: Counts;
  responseId: string | null;
  stored: { maker: { effort?: string | null } } | null;
}

export type Event =
  | { type: "start"; block: AssistantMessage["content"][number] }
  | { type: "delta"; at: number; text: string }
  | { type: "end"; at: number; signed: object; arguments: string | null }
  | { type: "frame"; data: object; delta: string | null }
  | { type: "payload"; json: string }
  | { type: "notice"; level: Level; text: string }
  | { type: "checkpoint"; record: { kind: string }; summary: string | null; usage: Counts }
  | Finish;

export function priced(model: Model<Api>, counts?: Counts): Usage {
  const nothing = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...nothing, totalTokens: 0, ...counts, cost: { ...nothing, total: 0 } };
  calculateCost(model, usage);
  return usage;
}
