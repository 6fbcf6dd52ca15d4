// The extension's entry: Pi's hooks, and standing down for pi-codex-compact.

import { getApiProvider } from "@earendil-works/pi-ai/compat";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { describe, toJson } from "../shared/addon.js";
import { hiddenByStub, withoutStub } from "./branch.js";
import { compact } from "./compact.js";
import { API, Host, PROVIDER, isCodex } from "./host.js";
import { stream } from "./stream.js";

const PREDECESSOR = "pi-codex-compact";

export default function holdfast(pi: ExtensionAPI): void {
  const host = new Host(pi);
  let hasStoodDown = false;
  const standDown = () => {
    if (hasStoodDown) return;
    hasStoodDown = true;
    pi.unregisterProvider(PROVIDER);
    host.notify(`Holdfast is off while ${PREDECESSOR} is loaded. Remove one of the two.`, "warning");
  };

  pi.registerProvider(PROVIDER, {
    api: API,
    streamSimple(model, context, options) {
      // However it was loaded, pi-codex-compact gives itself away by the header that it adds.
      const isBeside = options?.headers?.["x-codex-beta-features"]?.includes("remote_compaction_v2");
      const builtIn = isBeside ? getApiProvider(API) : undefined;
      if (!builtIn) return stream(host, model, context, options ?? {});
      standDown();
      return builtIn.streamSimple(model, context, options);
    },
  });

  pi.on("session_start", (_event, ctx) => {
    host.ctx = ctx;
    const { packages = [], extensions = [] } = pi.getSettings();
    const sources = packages.map((it) => (typeof it === "string" ? it : it.extensions?.length === 0 ? "" : it.source));
    const flags = process.argv.filter((_, at) => ["-e", "--extension"].includes(process.argv[at - 1] ?? ""));
    if ([...sources, ...extensions, ...flags].some((it) => it.includes(PREDECESSOR) && !/^[!-]/.test(it))) standDown();
  });
  pi.on("session_shutdown", () => host.close());

  // Pi goes on as if a hook that throws were absent, so these two stop it themselves.
  pi.on("context", ({ messages }, ctx) => {
    try {
      const hidden = hasStoodDown ? undefined : hiddenByStub(host, ctx.sessionManager.getBranch());
      return hidden && { messages: withoutStub(messages, hidden) };
    } catch (error) {
      host.notify(describe(error), "error");
      return ctx.abort();
    }
  });

  pi.on("session_before_compact", async (event, ctx) => {
    if (hasStoodDown) return undefined;
    try {
      const hidden = hiddenByStub(host, event.branchEntries);
      if (isCodex(ctx.model)) return { compaction: await compact(host, ctx, ctx.model, event, hidden) };
      if (hidden) {
        event.preparation.messagesToSummarize = [...hidden, ...event.preparation.messagesToSummarize];
        event.preparation.previousSummary = undefined;
      }
      return undefined;
    } catch (error) {
      if (!event.signal.aborted) host.notify(describe(error), "error");
      return { cancel: true };
    }
  });

  const commands = { codex: "Codex preferences for this session", "codex-usage": "Codex usage limits" };
  for (const [name, description] of Object.entries(commands)) {
    pi.registerCommand(name, {
      description,
      async handler(words, ctx) {
        const model = isCodex(ctx.model) ? ctx.model : ctx.modelRegistry.getAll().find(isCodex);
        const auth = model && name === "codex-usage" ? await ctx.modelRegistry.getApiKeyAndHeaders(model) : undefined;
        if (auth && !auth.ok) return host.notify(auth.error, "error");
        const setup = host.setup(auth?.baseUrl ?? model?.baseUrl, auth?.apiKey);
        const invocation = { name, words, session: ctx.sessionManager.getSessionId() };
        const failed = (error: unknown) => ({ text: describe(error), level: "error" });
        const { text, level } = await host.addon.command(setup, toJson(invocation)).then(JSON.parse, failed);
        host.notify(text, level);
      },
    });
  }
}
