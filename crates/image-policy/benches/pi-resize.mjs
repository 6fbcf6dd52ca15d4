// @ts-check
// Prints the CPU time that Pi's own resizing takes for each file, at Pi's default limits.
// Usage: node pi-resize.mjs PI_PACKAGE_FOLDER FILE...

import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

/** @typedef {{ data: string, mimeType: string, width: number, height: number }} Resized */

const WARM_UPS = 1;
const ROUNDS = 5;

const [pi, ...files] = process.argv.slice(2);
if (pi === undefined) throw new Error("usage: node pi-resize.mjs PI_PACKAGE_FOLDER FILE...");

// This is what Pi's worker thread runs, so starting the worker is not counted against it.
/** @type {{ resizeImageInProcess(bytes: Uint8Array, type: string): Promise<Resized | null> }} */
const core = await import(pathToFileURL(resolve(pi, "dist/utils/image-resize-core.js")).href);

for (const file of files) {
  const bytes = readFileSync(file);
  const type = file.endsWith(".png") ? "image/png" : "image/jpeg";
  let fastest = Infinity;
  let outcome = "";
  for (let round = -WARM_UPS; round < ROUNDS; round++) {
    const start = process.cpuUsage();
    const image = await core.resizeImageInProcess(bytes, type);
    const { user, system } = process.cpuUsage(start);
    if (image === null) throw new Error(`Pi could not resize ${file}`);
    if (round >= 0) fastest = Math.min(fastest, (user + system) / 1000);
    const length = Buffer.byteLength(image.data, "base64");
    outcome = `${image.mimeType}, ${image.width}x${image.height}, ${length} bytes`;
  }
  console.log(`${file}: ${fastest.toFixed(0)} ms of CPU, best of ${ROUNDS} (${outcome})`);
}
