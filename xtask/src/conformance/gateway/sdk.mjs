// One tool loop, written as the Node SDK's own documentation writes it.
// The argument names the way. Each tool notes in the file `ran` that it ran.
import { appendFileSync } from "node:fs";
import OpenAI from "openai";

const client = new OpenAI();
const model = "gpt-6.2-sol";
const prompt = { role: "user", content: "How warm is Lisbon?" };
const tools = ["city_temperature", "lookup_harbor_label", "lookup_orchard_label"].map((name) => ({
  name,
  description: name,
  parameters: { type: "object", properties: { city: { type: "string" } } },
}));

function run(name, args) {
  appendFileSync("ran", `${[name, ...Object.values(JSON.parse(args))].join(" ")}\n`);
  return "28.8";
}

async function responses(stream) {
  const request = { model, input: [prompt], tools: tools.map((it) => ({ type: "function", ...it })) };
  for (;;) {
    const response = await (stream
      ? client.responses.stream(request).finalResponse()
      : client.responses.create(request));
    if (response.status !== "completed") return fail(`a response with status ${response.status}`);
    const calls = response.output.filter((item) => item.type === "function_call");
    if (calls.length === 0) return response.output_text;
    request.input.push(...response.output);
    for (const { name, call_id, arguments: args } of calls) {
      request.input.push({ type: "function_call_output", call_id, output: run(name, args) });
    }
  }
}

function chat(stream) {
  const runnable = (it) => ({ type: "function", function: { ...it, function: (args) => run(it.name, args) } });
  const request = { model, stream, messages: [prompt], tools: tools.map(runnable) };
  return client.chat.completions.runTools(request).finalContent();
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

const [way, mode] = process.argv.slice(2);
await { responses, chat }[way](mode === "stream").then(console.log, (error) =>
  fail(`${error.constructor.name}: ${error.message}`),
);
