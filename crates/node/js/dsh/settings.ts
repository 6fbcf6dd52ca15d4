// The `dsh-codex` settings. DSH says nothing of a misspelt key, or of an edit that it refuses.

import z from "@deepseek-ai/schemastery";
import { describe } from "../shared/addon.js";
import { type Context, ROUTE, warn } from "./host.js";

const count = z.number().min(1).step(1);
const model = z.object({ id: z.string().required(), name: z.string(), contextWindow: count, maxTokens: count });

export const Config: z = z.object({
  // A plain array would default to an empty one, which lists no model.
  models: z.union([z.array(model), z.const(undefined)]),
  partialResponseRecovery: z.boolean().default(true),
  cacheRetention: z.union(["none", "short", "long"]).default("short"),
  streamIdleTimeoutMs: z.number().min(1),
  maxRequestImageBytes: count,
  requestImagePixelBudget: count,
  requestImageMaxBytes: count,
  proxy: z.string().role("secret"),
  autoContinue: z.boolean().default(false),
});

/** `check` throws if the plugin cannot use a change that the schema allows. */
export function registerSettings(ctx: Context, base: object, check: (next: object) => void) {
  let hasStarted = false;
  const validate = (next: object) => {
    const known = Object.keys(Config.dict ?? {});
    for (const key of Object.keys(next).filter((it) => !known.includes(it))) {
      warn(`${ROUTE} has no setting ${JSON.stringify(key)}; there are ${known.join(", ")}`);
    }
    if (hasStarted) check(next);
  };
  const explaining: ProxyHandler<(value: object) => unknown> = {
    apply(target, _, [value]) {
      try {
        return target(value);
      } catch (cause) {
        if (!hasStarted) throw new Error(`under ${ROUTE} in settings.yaml, ${describe(cause)}`, { cause });
        warn(`a change to ${ROUTE} is refused: ${describe(cause)}`);
        throw cause;
      }
    },
  };
  const settings = ctx.settings.register(ROUTE, new Proxy(Config, explaining), { base, validate: new Proxy(validate, explaining) });
  hasStarted = true;
  return settings;
}
