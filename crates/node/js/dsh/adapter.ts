// The route, as DSH's `llm` service calls it.

import { type Dsh, type Held, batches, describe, hold, toJson } from "../shared/addon.js";
import { type Block, type Context, type ImageRef, type Message, type StreamOptions, chosenLocale, warn } from "./host.js";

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
      const request = { ...options, messages: undefined, signal: undefined, checkpoints: checkpoints(ctx, options), locale: chosenLocale(ctx) };
      const call = plugin.stream(toJson(request), options.messages.map(held), await images(ctx, options));
      for await (const batch of batches<Chunk>(call, options.signal)) {
        for (const chunk of batch) {
          if (chunk.type === "warning") warn(String(chunk.text));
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

/** DSH freezes a session's messages and passes the same ones each time, so each crosses once. */
const known = new WeakMap<Message, Held>();

function held(message: Message): Held {
  const found = known.get(message) ?? hold(message);
  // Images stay in the attachment store, and out of memory.
  if (Object.isFrozen(message) && attachments(message.content).length === 0) known.set(message, found);
  return found;
}

/** The checkpoint that was stored with each summary, by its place in the request. */
function checkpoints(ctx: Context, { messages, sessionId }: StreamOptions): Record<number, object> {
  const found: Record<number, object> = {};
  for (const [at, { source }] of messages.entries()) {
    const { plugin, compactionId } = source;
    if (plugin !== "compact" || sessionId === undefined) continue;
    const events = ctx.get("sessions")?.get(sessionId)?.events;
    const event = events?.findLast(({ type, data }) => type === "compaction/summary" && data.compactionId === compactionId);
    const checkpoint = event?.data.rawOutput?.find((block) => block.type === "holdfast-checkpoint")?.checkpoint;
    if (checkpoint !== undefined) found[at] = { compactionId, checkpoint };
  }
  return found;
}

/** The bytes of each image that the store still has. */
async function images(ctx: Context, { messages, signal }: StreamOptions): Promise<Record<string, Uint8Array>> {
  const found: Record<string, Uint8Array> = {};
  for (const ref of messages.flatMap((message) => attachments(message.content))) {
    const image = await ctx.get("attachments")?.readImage(ref, signal).catch(() => undefined);
    if (image) found[ref.attachmentId] = image.data;
  }
  return found;
}

function attachments(blocks: Block[]): ImageRef[] {
  return blocks.flatMap((block) => (block.type === "tool-result" ? attachments(block.content ?? []) : (block.attachment ?? [])));
}
