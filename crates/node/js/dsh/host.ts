// The part of DSH that the plugin uses.

export const ROUTE = "dsh-codex";

export interface ImageRef {
  attachmentId: string;
  mediaType: string;
  bytes: number;
  width: number;
  height: number;
}

export interface Block {
  type: string;
  attachment?: ImageRef;
  content?: Block[];
  checkpoint?: string;
}

export interface Message {
  content: Block[];
  source: { plugin?: string; compactionId?: string };
}

export interface StreamOptions {
  messages: Message[];
  sessionId?: string;
  signal?: AbortSignal;
}

export interface Agent {
  id: string;
  options: { provider?: string; model?: string };
  session: { requestHeader(): { config?: { provider: string; model: string } } | undefined };
}

export interface Execution {
  name: string;
  arguments: { file_path?: unknown } | null;
  signal: AbortSignal;
  agent?: Agent;
}

export interface Services {
  llm: {
    registerAdapter(routes: string[], adapter: object): { replace(routes: string[]): void };
    registerModelDiscovery(namespace: string, discover: () => Promise<object[]>): void;
    resolveModelInfo(route: string, model: string, signal: AbortSignal): Promise<{ inputModalities?: string[] }>;
  };
  attachments: {
    imageLimits: object;
    readImage(ref: ImageRef, signal?: AbortSignal): Promise<{ data: Uint8Array }>;
    saveImage(image: { data: Uint8Array; mediaType: string }): Promise<ImageRef>;
  };
  commands: { register(command: object): void };
  connection: {
    rpc: {
      handle(channel: string, handler: (endpoint: string, payload: unknown) => Promise<object>, options: object): void;
    };
  };
  dshHomePath(name: string): string;
  loader: { entries(): Iterable<{ options: { name: string }; disabled: boolean }> };
  sessions: {
    get(id: string): { events: { type: string; data: { compactionId?: string; rawOutput?: Block[] } }[] } | undefined;
  };
  settings: {
    get(namespace: string): { preference?: string } | undefined;
    mutate(namespace: string, operations: object[]): Promise<void>;
    register(namespace: string, schema: unknown, options: object): { get(): object; watch(heed: (next: object) => void): void };
  };
  tools: { get(name: string, agent: Agent | undefined): object | undefined };
}

export interface Context extends Pick<Services, "llm" | "settings"> {
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
  inject<Name extends keyof Services>(names: Name[], use: (ctx: Context & Pick<Services, Name>) => void): void;
  effect(start: () => () => unknown): void;
  on(event: "agent/disposed", heed: (event: { agent: Agent }) => void, options: object): void;
  on(event: "tools/execute", wrap: (execution: Execution, next: () => Promise<object>) => Promise<object>, options: object): void;
}

/** The language that the user chose in DSH, if any. */
export function chosenLocale(ctx: Context): string | undefined {
  return ctx.settings.get("locale")?.preference;
}

/** No profile of DSH shows what is given to its logger. */
export function warn(text: string): void {
  process.stderr.write(`holdfast-dsh: ${text}\n`);
}
