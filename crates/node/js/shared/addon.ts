// The addon's classes, as `src/addon.rs` defines them, and the way across.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";

export interface Call {
  next(): Promise<string | null>;
  cancel(): void;
  detail(): string | null;
  answer(answer: string | null): void;
}

/** One of the host's messages, held on the other side. */
export interface Held {
  readonly held: unique symbol;
}

export interface Cancel {
  cancel(): void;
}

export interface Dsh {
  check(settings: string): void;
  configure(settings: string): void;
  route(): string;
  model(id: string): string;
  stream(request: string, messages: Held[], images: Record<string, Uint8Array>): Call;
  command(invocation: string): Promise<string>;
  serve(endpoint: string, payload: string): Promise<string>;
  fetchImage(cancel: Cancel, url: string, limits: string): Promise<{ data: Uint8Array; mediaType: string }>;
  closeSession(session: string): void;
  close(): Promise<void>;
}

export interface Pi {
  stream(setup: string, request: string, messages: Held[], branch: string | undefined): Call;
  stubs(branch: string): string[];
  command(setup: string, invocation: string): Promise<string>;
  close(): Promise<void>;
}

interface Addon {
  Cancel: new () => Cancel;
  Dsh: new (folder: string, environment: string, settings: string) => Dsh;
  Message: new (json: string) => Held;
  Pi: new () => Pi;
}

let loaded: Addon | undefined;

export function addon(): Addon {
  return (loaded ??= load());
}

export function hold(message: object): Held {
  return new (addon().Message)(toJson(message));
}

/** A package made for one machine holds its addon. A published one depends on each platform's. */
function load(): Addon {
  const bundled = new URL("../holdfast.node", import.meta.url);
  const name = `holdfast-addon-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url)(existsSync(bundled) ? "../holdfast.node" : name);
  } catch (cause) {
    const reason = describe(cause).split("\n")[0];
    throw new Error(`Holdfast cannot load ${name} (${reason}). Install it again, with optional dependencies`, { cause });
  }
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** JSON that a strict parser takes. `stringify` escapes a surrogate only when it stands alone. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}

export function environment(variables: Record<string, string | undefined> = process.env) {
  const first = (...names: string[]) => names.map((name) => variables[name]?.trim()).find(Boolean);
  return {
    baseUrl: first("HOLDFAST_BASE_URL"),
    authUrl: first("HOLDFAST_AUTH_URL"),
    accessToken: first("HOLDFAST_ACCESS_TOKEN"),
    proxy: first("https_proxy", "HTTPS_PROXY"),
    noProxy: first("no_proxy", "NO_PROXY"),
    extraRootsFile: first("NODE_EXTRA_CA_CERTS"),
    locale: first("LC_ALL", "LC_MESSAGES", "LANG") ?? Intl.DateTimeFormat().resolvedOptions().locale,
  };
}

/** Cancels `work` when `signal` aborts, until the function that it returns is called. */
export function cancelOn(signal: AbortSignal | undefined, work: Cancel): () => void {
  const cancel = () => work.cancel();
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  return () => signal?.removeEventListener("abort", cancel);
}

/** A call's batches. Leaving the loop early cancels it, and waits until its connection is closed. */
export async function* batches<Event>(call: Call, signal: AbortSignal | undefined): AsyncGenerator<Event[]> {
  const release = cancelOn(signal, call);
  let batch: string | null = null;
  try {
    while ((batch = await call.next()) !== null) yield JSON.parse(batch);
  } finally {
    release();
    call.cancel();
    while (batch !== null) batch = await call.next().catch(() => null);
  }
}
