// The session's messages as the addon holds them, so that a turn passes on only what has changed.

import type { Message } from "@earendil-works/pi-ai";
import { type Held, hold } from "../shared/addon.js";

export class History {
  #known = new Map<string, { seen: unknown; held: Held }>();

  /** Pi copies every message for every turn, and hooks may edit them, so they are compared by value. */
  renew(messages: Message[]): Held[] {
    const previous = this.#known;
    this.#known = new Map();
    return messages.map((message) => {
      const [name, spoken] = [mark(message), message.role === "toolResult" ? { ...message, details: undefined } : message];
      const old = previous.get(name);
      const entry = old && isSame(old.seen, spoken) ? old : { seen: snapshot(spoken), held: hold(spoken) };
      this.#known.set(name, entry);
      return entry.held;
    });
  }
}

/** Names a message for as long as Pi keeps it, whatever other extensions do to its content. */
export function mark(message: Message): string {
  return `${message.role}/${message.timestamp}/${message.role === "toolResult" ? message.toolCallId : ""}`;
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

/** Unlike `structuredClone`, this copies no text. */
function snapshot(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(snapshot);
  if (!isObject(value)) return value;
  const copy = { ...value };
  for (const key in copy) copy[key] = snapshot(copy[key]);
  return copy;
}

/** Several times as fast as `isDeepStrictEqual`, since both are plain data. */
function isSame(old: unknown, value: unknown): boolean {
  if (!isObject(old) || !isObject(value)) return old === value;
  if (Array.isArray(old)) return Array.isArray(value) && old.length === value.length && old.every((it, at) => isSame(it, value[at]));
  for (const key in value) if (!isSame(old[key], value[key])) return false;
  for (const key in old) if (!(key in value)) return false;
  return true;
}
