// One load of the extension, and what the addon needs to know of Pi.

import { join } from "node:path";
import type { Api, Model, ProviderHeaders } from "@earendil-works/pi-ai";
import { CONFIG_DIR_NAME, type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { type Pi, addon, environment, toJson } from "../shared/addon.js";
import { History } from "./history.js";

export const PROVIDER = "openai-codex";
export const API = "openai-codex-responses";

export type Level = "info" | "warning" | "error";

export function isCodex(model: Model<Api> | undefined): model is Model<Api> {
  return model?.provider === PROVIDER && model.api === API;
}

export class Host {
  ctx: ExtensionContext | undefined;
  readonly history = new History();
  /** Those of the last turn. Only Pi can run its header hooks, so a compaction has these. */
  headers: ProviderHeaders | undefined;
  #addon: Pi | undefined;

  constructor(readonly pi: ExtensionAPI) {}

  /** Loaded at first use, so that a session with no Codex in it never loads it. */
  get addon(): Pi {
    return (this.#addon ??= new (addon().Pi)());
  }

  async close(): Promise<void> {
    const loaded = this.#addon;
    this.#addon = this.ctx = undefined;
    this.history.renew([]);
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
    return toJson({
      connection: { environment: environment(), baseUrl, transport, idleTimeoutMs: milliseconds(httpIdleTimeoutMs) },
      token,
      folders: [getAgentDir(), ...project],
      compacts: compaction?.enabled !== false,
    });
  }
}

/** Pi also takes the number as text, and `disabled` for 0. */
function milliseconds(setting: unknown): number | undefined {
  const value = Number.parseFloat(String(setting).replace(/disabled/i, "0"));
  return value >= 0 ? Math.floor(value) : undefined;
}
