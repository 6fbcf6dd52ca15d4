// The session's messages as the addon holds them, so that a turn passes on only what has changed.

import type { Message } from "@earendil-works/pi-ai";
import { type Held, hold } from "../shared/addon.js";

const END = Symbol("end of an object");

export class History {
  #known = new Map<string, { leaves: unknown[]; held: Held }>();

  /** Pi copies every message for every turn, and hooks may edit them, so they are compared by value. */
  renew(messages: Message[]): Held[] {
    const previous = this.#known;
    this.#known = new Map();
    return messages.map((message) => {
      const spoken = { ...message, details: undefined };
      const [name, leaves] = [mark(message), flatten(spoken, [])];
      const old = previous.get(name);
      const isSame = old?.leaves.length === leaves.length && leaves.every((it, at) => it === old.leaves[at]);
      const entry = isSame ? old : { leaves, held: hold(spoken) };
      this.#known.set(name, entry);
      return entry.held;
    });
  }
}

/** Names a message for as long as Pi keeps it, whatever other extensions do to its content. */
export function mark(message: Message): string {
  return `${message.role}/${message.timestamp}/${message.role === "toolResult" ? message.toolCallId : ""}`;
}

/** A value's keys and primitives in order: a snapshot that copies no text. */
function flatten(value: unknown, leaves: unknown[]): unknown[] {
  if (typeof value !== "object" || value === null) {
    leaves.push(value);
    return leaves;
  }
  leaves.push(Array.isArray(value) ? Array : Object);
  for (const key of Object.keys(value)) {
    leaves.push(key);
    flatten((value as Record<string, unknown>)[key], leaves);
  }
  leaves.push(END);
  return leaves;
}
