// Does the job in a file with pi-ai or openai, as `xtask/src/bench/clients.rs` describes.
import { readFileSync } from "node:fs";

const [library = "", path = ""] = process.argv.slice(2);
/** @type {{url: string, token: string, history: string[], requests: number}} */
const job = JSON.parse(readFileSync(path, "utf8"));
let text = "";

async function openai() {
  const { OpenAI } = await import("openai");
  const client = new OpenAI({ baseURL: `${job.url}/codex`, apiKey: job.token });
  return async () => {
    const input = job.history.map((content, at) => /** @type {const} */ ({ role: at % 2 ? "assistant" : "user", content }));
    for await (const event of await client.responses.create({ model: "gpt-5.5", input, stream: true })) {
      if (event.type === "response.output_text.delta" || event.type === "response.function_call_arguments.delta") {
        text += event.delta;
      }
    }
  };
}

async function pi() {
  const { fauxAssistantMessage, normalizeContext } = await import("@earendil-works/pi-ai");
  const { stream } = await import("@earendil-works/pi-ai/api/openai-codex-responses");
  const { openaiCodexProvider } = await import("@earendil-works/pi-ai/providers/openai-codex");
  const [model] = openaiCodexProvider().getModels();
  if (!model) throw new Error("pi-ai lists no model");
  return async () => {
    const messages = job.history.map((content, at) =>
      at % 2 ? fauxAssistantMessage(content) : /** @type {const} */ ({ role: "user", content, timestamp: 0 }),
    );
    const context = normalizeContext({ messages });
    for await (const event of stream({ ...model, baseUrl: job.url }, context, { apiKey: job.token, transport: "sse" })) {
      if (event.type === "text_delta" || event.type === "toolcall_delta") text += event.delta;
    }
  };
}

const ask = await (library === "openai" ? openai() : pi());
const start = process.cpuUsage();
for (let sent = 0; sent < job.requests; sent++) await ask();
const { user, system } = process.cpuUsage(start);
console.log(JSON.stringify({ text, cpu_us: user + system }));
