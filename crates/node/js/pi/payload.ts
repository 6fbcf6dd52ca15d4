// Shows a request's body to other extensions' hooks.

import { type Call, toJson } from "../shared/addon.js";

/**
 * The body as `hook` leaves it, or null if it is as it was. `json` is the body without its history,
 * which is fetched only if a hook reads it.
 */
export async function review(json: string, call: Call, hook: (payload: object) => Promise<unknown>): Promise<string | null> {
  const whole = () => JSON.parse(call.detail() ?? json);
  const rest = (body: Record<string, unknown>) => toJson(Object.keys(body).map((key) => [key, key === "input" || body[key]]));
  let input: unknown;
  const payload = Object.defineProperty(JSON.parse(json), "input", {
    get: () => (input ??= whole().input),
    set: (value) => {
      input = value;
    },
  });
  const reviewed = (await hook(payload)) ?? payload;
  if (reviewed === payload && input === undefined && rest(payload) === rest(JSON.parse(json))) return null;
  const changed = toJson(reviewed);
  return changed === toJson(whole()) ? null : changed;
}
