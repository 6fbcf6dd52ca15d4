// A DSH plugin that times our route beside DSH's own pi-ai adapter on its Codex provider, and exits.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { MODEL, WORK, measure, report, steps } from "./cost.mjs";

const [OURS, THEIRS] = ["dsh-codex", "openai-codex"];

export const inject = ["llm", "settings", "commands"];

export function apply(ctx) {
  compare(ctx).then(
    () => process.exit(),
    (error) => {
      console.error(error);
      process.exit(1);
    },
  );
}

async function compare(ctx) {
  // The rest of DSH starts meanwhile.
  await setTimeout(10_000);
  // DSH's older pi-ai takes minutes over the large call.
  for (const work of WORK.filter(({ prompt }) => prompt !== "call")) {
    await ctx.settings.mutate("llm-pi-ai", [{ op: "set", path: ["providers", THEIRS, "transport"], value: work.transport }]);
    report(work, await cost(ctx, OURS, work), await cost(ctx, THEIRS, work));
  }
}

const message = (role, content, source) => Object.freeze({ id: crypto.randomUUID(), role, content, source });

function history(provider, megabytes) {
  const response = { kind: "pi-ai", version: 2, api: "openai-codex-responses", provider, model: MODEL, stopReason: "toolUse" };
  return steps(megabytes).flatMap(({ id, signature, input, output }) => {
    const replayState = { response, blocks: [{ type: "reasoning", thinkingSignature: signature }, { type: "tool-call" }] };
    const content = [{ type: "reasoning", text: "" }, { type: "tool-call", id, name: "read", arguments: JSON.stringify(input) }];
    return [
      message("assistant", content, { kind: "model", provider, model: MODEL, replayState }),
      message("user", [{ type: "tool-result", toolCallId: id, content: [{ type: "text", text: output }] }], { kind: "tool", callId: id }),
    ];
  });
}

function cost(ctx, provider, { prompt, megabytes, isResumed, transport }) {
  let [messages, sessionId] = [history(provider, megabytes)];
  return measure((run) => {
    if (run === 0 || isResumed) {
      [messages, sessionId] = [structuredClone(messages).map(Object.freeze), crypto.randomUUID()];
    }
    messages.push(message("user", [{ type: "text", text: prompt }], { kind: "user" }));
    const agent = { id: sessionId };
    return async () => {
      if (provider === OURS) await ctx.commands.find(undefined, "codex").handler({ rawInput: `set transport ${transport}`, agent });
      let [events, blocks, finish] = [0, []];
      for await (const chunk of ctx.llm.stream({ provider, model: MODEL, messages, sessionId })) {
        events++;
        if (chunk.type === "block-end") blocks.push(chunk.block);
        finish = chunk;
      }
      assert(!finish.reason.failure, finish.reason.failure?.message);
      if (megabytes) messages.push(message("assistant", blocks, { kind: "model", provider, model: MODEL, replayState: finish.replayState }));
      return { events, content: blocks.map((block) => block.text ?? JSON.parse(block.arguments)) };
    };
  });
}
