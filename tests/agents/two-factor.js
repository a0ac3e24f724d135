// Runs the example, and plays the person at its live view.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { openView } from "../live/person.js";
import { eventually } from "../support/js/session.js";

test("the agent goes on once the person has entered the code", async (t) => {
  const env = { PATH: process.env.PATH, DROVER_URL: process.env.HTTP_URL, DROVER_API_KEY: process.env.API_KEY };
  const agent = spawn(process.execPath, ["examples/two-factor.js"], { env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => agent.kill());
  const exited = once(agent, "exit");
  const lines = createInterface(agent.stdout)[Symbol.asyncIterator]();

  const { page, click } = await openView(t, (await lines.next()).value.match(/http\S+/)[0]);
  await page.getByText("Enter the code from your phone").waitFor();
  await click(180, 18);
  await page.keyboard.type("481516");
  await page.keyboard.press("Enter");
  await eventually(() => page.getByRole("tab").allTextContents(), ["Your account"]);
  await page.getByRole("button", { name: "Done" }).click();

  assert.equal((await lines.next()).value, "Signed in. Balance: 1,024.00");
  assert.deepEqual(await exited, [0, null]);
});
