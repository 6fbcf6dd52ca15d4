// What both hosts' benchmarks share: the synthetic work, and CPU time over all of Node's threads.
// The backend is another process, and picks its reply by the last prompt.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

const RUNS = 5;
const GOAL = 0.5;
export const MODEL = "gpt-6.3-astra";

/** `isResumed` has the host's history be new to the provider in every run. */
export const WORK = [
  { name: "100,000 deltas", prompt: "burst" },
  { name: "A 256 KB call", prompt: "call" },
  { name: "200 deltas, 10 ms apart", prompt: "paced" },
  { name: "The next turn of 1 MB", prompt: "short", megabytes: 1 },
  { name: "The next turn of 10 MB", prompt: "short", megabytes: 10 },
  { name: "The first turn of 10 MB, resumed", prompt: "short", megabytes: 10, isResumed: true },
].flatMap((work) => ["sse", "websocket-cached"].map((transport) => ({ megabytes: 0, ...work, transport })));

/** A tool loop's steps of about 5 KB: sealed reasoning, a call, and source text as its output. */
export function steps(megabytes) {
  let seed = 1;
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const line = () => `  let knot_${random(900)} = rope.tie("${random(1e6).toString(36)}", ${random(99)});\n`;
  return Array.from({ length: megabytes * 200 }, (_, at) => {
    const sealed = Buffer.from(Array.from({ length: 750 }, () => random(256))).toString("base64");
    return {
      id: `call_${at}|fc_${at}`,
      signature: JSON.stringify({ type: "reasoning", id: `rs_${at}`, summary: [], encrypted_content: sealed }),
      input: { path: `src/${at}.rs` },
      output: Array.from({ length: 95 }, line).join(""),
    };
  });
}

/** The median run. `prepare` is not timed, and gives the function that is. */
export async function measure(prepare) {
  const runs = [];
  for (let run = 0; run <= RUNS; run++) {
    const timed = prepare(run);
    // So that no run pays for the garbage of another.
    globalThis.gc();
    await setTimeout(300);
    const before = process.cpuUsage();
    const result = await timed();
    const { user, system } = process.cpuUsage(before);
    runs.push({ ...result, ms: (user + system) / 1000 });
  }
  return runs.slice(1).toSorted((a, b) => a.ms - b.ms)[RUNS >> 1];
}

export function report({ name, transport }, ours, theirs) {
  assert(theirs.content.length > 0);
  assert.deepEqual(ours.content, theirs.content);
  const show = ({ ms, events }) => `${ms.toFixed(1)} ms in ${events} events`;
  const ratio = ours.ms / theirs.ms;
  const verdict = ratio > GOAL ? ", over the goal" : "";
  console.log(`  ${name}, ${transport}: Holdfast ${show(ours)}, pi-ai ${show(theirs)}, ratio ${ratio.toFixed(2)}${verdict}`);
}
