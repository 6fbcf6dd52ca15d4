// The growing assistant message, and the events that tell Pi of each change to it.

import {
  type Api,
  type AssistantMessage,
  type Model,
  ToolCallArgumentsStream,
  createAssistantMessageEventStream,
  isContextOverflow,
  isRetryableAssistantError,
} from "@earendil-works/pi-ai";
import { type Finish, priced } from "./events.js";

const STARTS = { text: "text_start", thinking: "thinking_start", toolCall: "toolcall_start" } as const;

export class Reply {
  readonly events = createAssistantMessageEventStream();
  readonly #partial: AssistantMessage & { holdfast?: object };
  readonly #calls = new Map<number, ToolCallArgumentsStream>();

  constructor(private readonly model: Model<Api>) {
    const { api, provider, id } = model;
    const usage = priced(model);
    this.#partial = { role: "assistant", content: [], api, provider, model: id, usage, stopReason: "pending", timestamp: Date.now() };
  }

  begin(): void {
    this.events.push({ type: "start", partial: this.#partial });
  }

  start(block: AssistantMessage["content"][number]): void {
    const partial = this.#partial;
    const contentIndex = partial.content.push(block) - 1;
    if (block.type === "toolCall") this.#calls.set(contentIndex, new ToolCallArgumentsStream());
    this.events.push({ type: STARTS[block.type], contentIndex, partial });
  }

  add(contentIndex: number, delta: string): void {
    const partial = this.#partial;
    const block = partial.content[contentIndex];
    if (block?.type === "text") {
      block.text += delta;
      this.events.push({ type: "text_delta", contentIndex, delta, partial });
    } else if (block?.type === "thinking") {
      block.thinking += delta;
      this.events.push({ type: "thinking_delta", contentIndex, delta, partial });
    } else if (block?.type === "toolCall") {
      block.arguments = this.#calls.get(contentIndex)?.append(delta) ?? {};
      this.events.push({ type: "toolcall_delta", contentIndex, delta, partial });
    }
  }

  end(contentIndex: number, signed: object, wholeArguments: string | null): void {
    const partial = this.#partial;
    const block = partial.content[contentIndex];
    if (block) Object.assign(block, signed);
    if (block?.type === "text") {
      this.events.push({ type: "text_end", contentIndex, content: block.text, partial });
    } else if (block?.type === "thinking") {
      this.events.push({ type: "thinking_end", contentIndex, content: block.thinking, partial });
    } else if (block?.type === "toolCall") {
      const call = this.#calls.get(contentIndex);
      call?.replace(wholeArguments ?? "");
      this.events.push({ type: "toolcall_end", contentIndex, toolCall: Object.assign(block, call?.finish()), partial });
    }
  }

  finish({ stopReason, keepsCalls, wordings, usage, responseId, stored }: Pick<Finish, "stopReason" | "wordings"> & Partial<Finish>): void {
    const message = Object.assign(this.#partial, { stopReason, usage: priced(this.model, usage) });
    if (!keepsCalls) message.content = message.content.filter((block) => block.type !== "toolCall");
    if (responseId) message.responseId = responseId;
    if (stored) message.holdfast = stored;
    if (stored?.maker.effort) message.providerThinkingLevel = stored.maker.effort;
    if (stopReason === "error" || stopReason === "aborted") {
      const isFinal = (errorMessage: string) =>
        !isRetryableAssistantError({ ...message, errorMessage }) && !isContextOverflow({ ...message, errorMessage });
      message.errorMessage = wordings.find(isFinal) ?? "The request failed";
      this.events.push({ type: "error", reason: stopReason, error: message });
    } else {
      this.events.push({ type: "done", reason: stopReason, message });
    }
    this.events.end();
  }
}
