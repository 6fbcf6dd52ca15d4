// One load of the extension, and what the addon needs to know of Pi.

import { join } from "node:path";
import {
  type Api,
  type Message,
  type Model,
  type ModelThinkingLevel,
  clampThinkingLevel,
  getCurrentSystemPrompt,
  getCurrentTools,
} from "@earendil-works/pi-ai";
import { CONFIG_DIR_NAME, type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { type Pi, addon, environment, toJson } from "../shared/addon.js";

export const PROVIDER = "openai-codex";
export const API = "openai-codex-responses";

export type Level = "info" | "warning" | "error";

export function isCodex(model: Model<Api> | undefined): model is Model<Api> {
  return model?.provider === PROVIDER && model.api === API;
}

export class Host {
  ctx: ExtensionContext | undefined;
  #addon: Pi | undefined;

  constructor(readonly pi: ExtensionAPI) {}

  /** Loaded at first use, so that a session with no Codex in it never loads it. */
  get addon(): Pi {
    return (this.#addon ??= new (addon().Pi)());
  }

  async close(): Promise<void> {
    const loaded = this.#addon;
    this.#addon = this.ctx = undefined;
    await loaded?.close();
  }

  notify(text: string, level: Level): void {
    if (this.ctx?.hasUI) this.ctx.ui.notify(text, level);
    else process.stderr.write(`${text}\n`);
  }

  setup(baseUrl: string | undefined, token: string | undefined): string {
    const { ctx } = this;
    const { transport, httpIdleTimeoutMs, compaction } = ctx ? this.pi.getSettings() : {};
    const project = ctx?.isProjectTrusted() ? [join(ctx.cwd, CONFIG_DIR_NAME)] : [];
    const idleTimeoutMs = typeof httpIdleTimeoutMs === "number" ? Math.ceil(httpIdleTimeoutMs) : undefined;
    return toJson({
      connection: { environment: environment(), baseUrl, transport, idleTimeoutMs },
      token,
      folders: [getAgentDir(), ...project],
      compacts: compaction?.enabled !== false,
    });
  }

  /** For a request that Pi did not start, and so brought no token for. */
  async setupFor(ctx: ExtensionContext, model: Model<Api> | undefined): Promise<string> {
    const auth = model && (await ctx.modelRegistry.getApiKeyAndHeaders(model));
    return auth?.ok ? this.setup(auth.baseUrl ?? model?.baseUrl, auth.apiKey) : this.setup(model?.baseUrl, undefined);
  }
}

/** Names a message for as long as Pi keeps it, whatever other extensions do to its content. */
export function mark(message: Message): string {
  return [message.role, message.timestamp, message.role === "toolResult" ? message.toolCallId : ""].join("/");
}

/** The part that every request to the addon has. */
export function request(model: Model<Api>, messages: Message[], level: ModelThinkingLevel | undefined) {
  const clamped = level && level !== "off" ? clampThinkingLevel(model, level) : "off";
  const mapped = model.thinkingLevelMap?.[clamped];
  const unmapped = clamped === "off" ? "none" : clamped;
  return {
    model: { id: model.id, contextWindow: model.contextWindow, maxTokens: model.maxTokens },
    system: getCurrentSystemPrompt(messages),
    tools: getCurrentTools(messages).map(({ name, description, parameters }) => ({ name, description, parameters })),
    effort: model.reasoning ? (mapped === undefined ? unmapped : mapped) : undefined,
    messages: messages.filter((it) => it.role !== "system").map((it) => [mark(it), { ...it, details: undefined }]),
  };
}
