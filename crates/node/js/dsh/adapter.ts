// The route, as DSH's `llm` service calls it.

import { type Dsh, batches, describe, toJson } from "../shared/addon.js";
import { type Block, type Context, type StreamOptions, chosenLocale } from "./host.js";

interface Chunk {
  type: string;
  text?: string;
}

export function createAdapter(ctx: Context, plugin: Dsh): object {
  const route = () => JSON.parse(plugin.route());
  const resolveModel = async (_route: string, id: string) => JSON.parse(plugin.model(id));

  // DSH takes a stream with no finish for a success, so even a panic ends in one.
  async function* stream(options: StreamOptions): AsyncGenerator<object> {
    try {
      const request = { ...options, signal: undefined, checkpoints: checkpoints(ctx, options), locale: chosenLocale(ctx) };
      const call = plugin.stream(toJson(request), await images(ctx, options));
      for await (const batch of batches<Chunk>(call, options.signal)) {
        for (const chunk of batch) {
          if (chunk.type === "warning") ctx.logger.warn(`holdfast: ${chunk.text}`);
          else yield chunk;
        }
      }
    } catch (error) {
      yield { type: "finish", reason: { kind: "error", failure: { code: "UNKNOWN", message: describe(error) } } };
    }
  }

  return {
    providerInfo: () => route().info,
    providerRetryPolicy: () => route().retryPolicy,
    listModels: async () => route().models,
    resolveModel,
    prepareCall: async (provider: string, id: string) => ({ model: await resolveModel(provider, id), stream }),
    stream,
  };
}

/** The checkpoint that was stored with each summary in the request. */
function checkpoints(ctx: Context, { messages, sessionId }: StreamOptions): Record<string, string> {
  const found: Record<string, string> = {};
  for (const id of messages.map((message) => message.source.compactionId)) {
    if (id === undefined || sessionId === undefined) continue;
    const events = ctx.get("sessions")?.get(sessionId)?.events;
    const event = events?.findLast(({ type, data }) => type === "compaction/summary" && data.compactionId === id);
    const checkpoint = event?.data.rawOutput?.find((block) => block.type === "holdfast-checkpoint")?.checkpoint;
    if (checkpoint !== undefined) found[id] = checkpoint;
  }
  return found;
}

/** The bytes of each image that the store still has. */
async function images(ctx: Context, { messages, signal }: StreamOptions): Promise<Record<string, Uint8Array>> {
  const refs = (blocks: Block[]): NonNullable<Block["attachment"]>[] =>
    blocks.flatMap((block) => (block.type === "tool-result" ? refs(block.content ?? []) : (block.attachment ?? [])));
  const found: Record<string, Uint8Array> = {};
  for (const ref of messages.flatMap((message) => refs(message.content))) {
    const image = await ctx.get("attachments")?.readImage(ref, signal).catch(() => undefined);
    if (image) found[ref.attachmentId] = image.data;
  }
  return found;
}
