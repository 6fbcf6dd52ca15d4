// One request to the addon, from what Pi gives a provider.

import {
  type Api,
  type Message,
  type Model,
  type ModelThinkingLevel,
  type ProviderHeaders,
  clampThinkingLevel,
  getCurrentSystemPrompt,
  getCurrentTools,
} from "@earendil-works/pi-ai";
import { getModels } from "@earendil-works/pi-ai/compat";
import { type Call, toJson } from "../shared/addon.js";
import { History, mark } from "./history.js";
import { type Host, PROVIDER } from "./host.js";
import { declare } from "./tools.js";

interface Options {
  apiKey: string | undefined;
  headers: ProviderHeaders | undefined;
  level: ModelThinkingLevel | undefined;
  session: string | undefined;
  /** Only the session's own requests have one. */
  branch: string | undefined;
  maxTokens?: number;
  toolChoice?: unknown;
  compaction?: { focus: string | undefined };
}

export async function send(host: Host, model: Model<Api>, transcript: Message[], { apiKey, level, branch, ...options }: Options): Promise<Call> {
  const [addon, setup] = [host.addon, host.setup(model.baseUrl, apiKey)];
  const spoken = transcript.filter((it) => it.role !== "system");
  const messages = model.input.includes("image") ? spoken : withoutImages(spoken, "(image omitted: model does not support images)");
  const held = (branch ? host.history : new History()).renew(messages);
  const request = {
    ...options,
    model: { id: model.id, contextWindow: model.contextWindow, maxTokens: model.maxTokens },
    maxTokens: options.maxTokens ?? (options.compaction ? undefined : loweredCap(model)),
    headers: headers(model.headers, options.headers),
    effort: effort(model, level),
    marks: messages.map(mark),
    system: getCurrentSystemPrompt(transcript),
    tools: await declare(model, getCurrentTools(transcript)),
  };
  return addon.stream(setup, toJson(request), held, branch);
}

export function withoutImages(messages: Message[], text: string): Message[] {
  return messages.map((message) => {
    if ((message.role !== "user" && message.role !== "toolResult") || !Array.isArray(message.content)) return message;
    return { ...message, content: message.content.map((block) => (block.type === "image" ? { type: "text", text } : block)) };
  });
}

/** A later layer overrides an earlier one, and removes a header with null. */
function headers(...layers: (ProviderHeaders | undefined)[]): [string, string | null][] {
  const named = layers.flatMap((layer) => Object.entries(layer ?? {}));
  return [...new Map(named.map(([name, value]) => [name.toLowerCase(), value]))].filter(([, value]) => typeof value === "string");
}

function effort(model: Model<Api>, level: ModelThinkingLevel | undefined): string | null | undefined {
  if (!model.reasoning) return undefined;
  const clamped = level && level !== "off" ? clampThinkingLevel(model, level) : "off";
  const mapped = model.thinkingLevelMap?.[clamped];
  if (mapped !== undefined) return mapped;
  return clamped === "off" ? "none" : clamped;
}

/** The backend needs no cap, so a model's is sent only if the user has set it below Pi's own. */
function loweredCap({ id, maxTokens }: Model<Api>): number | undefined {
  const builtIn = getModels(PROVIDER).find((it) => it.id === id);
  return builtIn && maxTokens < builtIn.maxTokens ? maxTokens : undefined;
}
