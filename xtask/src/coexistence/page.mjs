// Uses DSH's Codex settings in Chromium, in both languages, and keeps what crossed the channel.

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { chromium } from "playwright-core";

const [url, executablePath, screenshots] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"] });

async function open(locale, settings, firstRun) {
  const context = await browser.newContext({ locale, timezoneId: "UTC", viewport: { width: 1100, height: 860 } });
  const page = await context.newPage();
  page.on("pageerror", assert.ifError);
  page.on("response", async (response) => {
    if (response.url().includes("/holdfast/")) appendFileSync("traffic.txt", await response.text().catch(() => ""));
  });
  await page.goto(url);
  if (firstRun) await page.getByRole("button", { name: firstRun }).click();
  await page.getByRole("button", { name: settings }).click();
  await page.getByRole("button", { name: "Codex", exact: true }).click();
  const section = page.locator(".holdfast");
  return {
    page,
    section,
    press: (name) => section.getByRole("button", { name, exact: true }).click(),
    sees: (text) => section.getByText(text, { exact: true }).waitFor(),
    visit: async (suffix) => (await context.newPage()).goto((await section.getByRole("link").getAttribute("href")) + suffix),
    shoot: (name) => page.getByRole("dialog").screenshot({ path: `${screenshots}/${name}.png` }),
  };
}

async function api(method) {
  const body = JSON.stringify({ type: "client-request", rpcId: "1", method, payload: {} });
  const response = await fetch(`${url}/api/${method}`, { method: "POST", body, headers: { "content-type": "application/json" } });
  return JSON.stringify((await response.json()).result.value);
}

const english = await open("en-US", "Settings", "Continue");
await english.sees("Not signed in");
await english.press("Use a code");
await english.section.locator("code").waitFor();
await english.shoot("code-en");
await english.press("Cancel");
await english.press("Sign in");
await english.section.getByRole("textbox").fill("http://localhost/not-the-callback");
await english.press("Submit");
await english.section.getByRole("alert").waitFor();
await english.shoot("browser-en");
await english.visit("&decision=allow");
await english.sees("Signed in");
await english.press("Refresh");
assert.equal(await english.section.getByRole("meter", { name: "5 hours" }).getAttribute("aria-valuenow"), "37");
await english.shoot("settings-en");
console.log("  signs in by browser, cancels, and shows usage");

for (const box of await english.section.getByRole("checkbox").all()) await box.uncheck();
await english.sees("Select at least one model");
assert(await english.section.getByRole("button", { name: "Save" }).isDisabled());
await english.section.getByLabel("GPT-6.2 Sol").check();
await english.press("Save");
await english.sees("Saved");
assert.match(await api("llm.models"), /gpt-6\.2-sol/);
assert.doesNotMatch(await api("llm.models"), /gpt-6\.1-sol/);
assert.match(await api("settings.describe"), /gpt-6\.2-sol/);
await english.press("Select all");
await english.press("Save");
await english.sees("Saved");
assert.match(await api("llm.models"), /gpt-6\.1-sol/);
assert.doesNotMatch(await api("settings.describe"), /gpt-6\.2-sol/);
await english.press("Sign out");
await english.sees("Not signed in");
console.log("  saves a selection of models, drops it when all are chosen, and signs out");

const chinese = await open("zh-CN", "设置");
await chinese.press("使用设备码");
await chinese.visit(`?user_code=${await chinese.section.locator("code").textContent()}`);
await chinese.sees("已登录");
await chinese.press("刷新");
await chinese.section.getByRole("meter").first().waitFor();
await chinese.shoot("settings-zh");
console.log(`  signs in by code, in Chinese; screenshots are in ${screenshots}`);
await browser.close();
