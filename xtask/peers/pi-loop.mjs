// Answers the model's calls with pi-ai until it is done. Arguments: base URL, token, model.
import { normalizeContext } from "@earendil-works/pi-ai";
import { closeOpenAICodexWebSocketSessions, stream } from "@earendil-works/pi-ai/api/openai-codex-responses";
import { openaiCodexProvider } from "@earendil-works/pi-ai/providers/openai-codex";

const [baseUrl = "", apiKey = "", id = ""] = process.argv.slice(2);
const model = openaiCodexProvider().getModels().find((it) => it.id === id);
if (!model) throw new Error(`pi-ai does not know ${id}`);

const { messages } = normalizeContext({
  systemPrompt: "Be brief",
  tools: [{ name: "lookup", description: "Looks up", parameters: { type: "object", properties: {} } }],
  messages: [{ role: "user", content: "Go", timestamp: 0 }],
});
const start = process.cpuUsage();
for (;;) {
  const reply = await stream({ ...model, baseUrl }, normalizeContext({ messages }), {
    apiKey,
    transport: "auto",
    sessionId: "loop",
    reasoningEffort: "low",
  }).result();
  if (reply.errorMessage) throw new Error(reply.errorMessage);
  messages.push(reply);
  const call = reply.content.find((it) => it.type === "toolCall");
  if (!call) {
    const { user, system } = process.cpuUsage(start);
    const text = reply.content.find((it) => it.type === "text")?.text;
    console.log(JSON.stringify({ text, cpu_us: user + system }));
    break;
  }
  messages.push({
    role: "toolResult",
    toolCallId: call.id,
    toolName: call.name,
    content: [{ type: "text", text: `unsupported call: ${call.name}` }],
    isError: false,
    timestamp: 0,
  });
}
closeOpenAICodexWebSocketSessions();
