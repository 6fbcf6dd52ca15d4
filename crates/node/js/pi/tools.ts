// Tools as Pi's own provider declares them: in strict mode, where a tool asks for it.
//
// Pi does not export that conversion. Its provider shows the body to `onPayload` before it
// connects, so it is given a made-up token and stopped there.

import { type Api, type Model, type Tool, normalizeContext } from "@earendil-works/pi-ai";
import { openAICodexResponsesApi } from "@earendil-works/pi-ai/compat";

const TOKEN = `.${btoa(JSON.stringify({ "https://api.openai.com/auth": { chatgpt_account_id: "none" } }))}.`;
/** Every tool as a function, at the top of the body. */
const AS_FUNCTIONS = { supportsAdditionalTools: false, supportsToolSearch: false, supportsOpenAIGrammarTools: false };

let last: { key: string; declared: object[] } | undefined;

export async function declare(model: Model<Api>, tools: Tool[]): Promise<object[]> {
  if (tools.length === 0) return [];
  const key = JSON.stringify([model.compat, tools]);
  if (last?.key === key) return last.declared;

  let found: { strict?: boolean | null }[] | undefined;
  const onPayload = (body: unknown) => {
    found = (body as { tools?: typeof found }).tools;
    throw new Error("Pi declared no tools");
  };
  const plain = { ...model, compat: { ...model.compat, ...AS_FUNCTIONS } };
  const reply = await openAICodexResponsesApi().streamSimple(plain, normalizeContext({ messages: [], tools }), { apiKey: TOKEN, onPayload }).result();
  if (!found) throw new Error(reply.errorMessage);
  last = { key, declared: found.map((tool) => ({ ...tool, strict: tool.strict === true })) };
  return last.declared;
}
