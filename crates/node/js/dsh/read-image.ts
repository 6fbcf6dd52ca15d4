// Lets `read_image` take an HTTP or HTTPS URL. A path goes on to DSH's own tool.

import { type Dsh, addon, cancelOn, describe, toJson } from "../shared/addon.js";
import type { Context, Execution } from "./host.js";

export function readRemoteImages(ctx: Context, plugin: Dsh): void {
  const running = new Set<Promise<object>>();
  // A save cannot be cancelled, so unloading waits for it.
  ctx.effect(() => () => Promise.all([plugin.close(), ...running]));

  const wrap = async (execution: Execution, next: () => Promise<object>) => {
    const url = execution.arguments?.file_path;
    if (execution.name !== "read_image" || typeof url !== "string" || !/^\s*https?:\/\//i.test(url)) return next();
    // DSH runs this hook even for a tool that the agent was not given.
    if (!ctx.get("tools")?.get(execution.name, execution.agent)) return next();
    const result = read(ctx, plugin, execution, url.trim()).catch((error) => ({
      isError: true,
      error: { message: describe(error) },
      content: [{ type: "text", text: `Error: ${describe(error)}` }],
    }));
    running.add(result);
    return result.finally(() => running.delete(result));
  };
  ctx.on("tools/execute", wrap, { global: true });
}

async function read(ctx: Context, plugin: Dsh, { agent, signal }: Execution, url: string): Promise<object> {
  const attachments = ctx.get("attachments");
  const { provider, model } = agent?.session.requestHeader()?.config ?? agent?.options ?? {};
  const info = provider && model ? await ctx.llm.resolveModelInfo(provider, model, signal) : undefined;
  if (!attachments || !info?.inputModalities?.includes("image")) throw new Error("this model or profile takes no images");

  const cancel = new (addon().Cancel)();
  const release = cancelOn(signal, cancel);
  const image = await plugin.fetchImage(cancel, url, toJson(attachments.imageLimits)).finally(release);
  const { attachmentId, mediaType, bytes, width, height } = await attachments.saveImage(image);
  signal.throwIfAborted();
  return { isError: false, value: { path: url, image: { attachmentId, mediaType, bytes, width, height } }, content: [] };
}
