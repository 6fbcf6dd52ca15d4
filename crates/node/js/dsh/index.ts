// The plugin's entry: its settings, its route, its commands and the settings page's channel.

import { type Dsh, addon, describe, environment, toJson } from "../shared/addon.js";
import { createAdapter } from "./adapter.js";
import { type Agent, type Context, ROUTE, chosenLocale } from "./host.js";
import { readRemoteImages } from "./read-image.js";
import { registerSettings } from "./settings.js";

const PREDECESSOR = "dsh-codex-community";

export const name = "holdfast";
export const inject = ["llm", "settings"];
export { Config } from "./settings.js";

/** A plugin that throws would keep DSH from starting. */
export function apply(ctx: Context, config: object): void {
  try {
    const entries = [...(ctx.get("loader")?.entries() ?? [])];
    if (entries.some((entry) => entry.options.name === PREDECESSOR && !entry.disabled)) {
      throw new Error(`${PREDECESSOR} holds the ${ROUTE} route. Run \`dsh plugin --profile <name> remove ${PREDECESSOR}\``);
    }
    start(ctx, config);
  } catch (error) {
    process.stderr.write(`holdfast-dsh is off: ${describe(error)}\n`);
  }
}

function start(ctx: Context, config: object): void {
  const folder = ctx.get("dshHomePath")?.("holdfast");
  if (folder === undefined) throw new Error("this profile has no home folder for the sign-in");
  const settings = registerSettings(ctx, config, (next) => plugin.check(toJson(next)));
  const plugin: Dsh = new (addon().Dsh)(folder, toJson(environment()), toJson(settings.get()));
  ctx.effect(() => () => plugin.close());

  const registration = ctx.llm.registerAdapter([ROUTE], createAdapter(ctx, plugin));
  settings.watch((next) => {
    plugin.configure(toJson(next));
    // This has the model selector list the route again.
    registration.replace([ROUTE]);
  });
  ctx.llm.registerModelDiscovery(ROUTE, async () => JSON.parse(plugin.route()).catalog);
  ctx.on("agent/disposed", ({ agent }) => plugin.closeSession(agent.id), { global: true });
  readRemoteImages(ctx, plugin);
  registerCommands(ctx, plugin);
  servePage(ctx, plugin);
}

function registerCommands(ctx: Context, plugin: Dsh): void {
  const commands = [
    ["codex", "Codex preferences for this session / 本会话的 Codex 偏好", "[status|reset|set fast|transport|verbosity|summary <value>]"],
    ["codex-login", "The Codex sign-in / Codex 登录", "[status|cancel|logout]"],
    ["codex-usage", "Codex usage limits / Codex 用量"],
  ];
  ctx.inject(["commands"], (scope) => {
    for (const [command, description, hint] of commands) {
      const handler = async ({ rawInput, agent }: { rawInput: string; agent: Agent }) =>
        JSON.parse(await plugin.command(toJson({ name: command, words: rawInput, session: agent.id, locale: chosenLocale(ctx) })));
      scope.commands.register({ name: command, description, recordInput: false, handler, ...(hint && { input: { hint } }) });
    }
  });
}

function servePage(ctx: Context, plugin: Dsh): void {
  const answer = async (endpoint: string, payload: unknown) => {
    const value = JSON.parse(await plugin.serve(endpoint, toJson(payload ?? {})));
    if (endpoint !== "select" || value.error) return value;
    const change = value.models ? { op: "set", value: value.models } : { op: "unset" };
    await ctx.settings.mutate(ROUTE, [{ path: ["models"], ...change }]);
    return {};
  };
  const handle = async (endpoint: string, payload: unknown) => ({
    ok: true,
    value: await answer(endpoint, payload).catch((error) => ({ error: describe(error) })),
  });
  ctx.inject(["connection"], (scope) => scope.connection.rpc.handle("/holdfast", handle, { authority: "loopback" }));
}
