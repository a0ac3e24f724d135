import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import WebSocket from "ws";
import { call, eventually, newSession, newSite } from "../support/js/session.js";
import { openView } from "./person.js";

const GREEN = "<title>Account</title><style>html { background: #0f0 }</style>";
const paint = (colour) => `document.documentElement.style.background = "${colour}"`;

test("a person finishes a login that a batch waits for", async (t) => {
  const login = readFileSync(new URL("login.html", import.meta.url), "utf8");
  const url = await newSite(t, { "/": login, "/account": GREEN, "/prices": "<title>Fleece prices</title>" });
  const session = await newSession(t, { name: "wool-market" });
  await session.goto(url("/prices"));
  await session.run({ action: "newTab", url: url("/") });
  const { x, y } = await session.evaluate("user.getBoundingClientRect().toJSON()");
  const reason = "Please sign in to Wool Market, then press Done.";
  const waiting = session.run(
    { action: "waitForHuman", reason },
    { action: "evaluate", expression: "document.cookie" },
  );
  const { page, click, sees, tabs, picture } = await openView(t, session.liveUrl, {
    viewport: { width: 960, height: 675 },
  });
  await page.getByText(reason).waitFor();
  await click(x + 10, y + 10);
  await page.keyboard.type("ada@example.com");
  await page.keyboard.press("Tab");
  await page.keyboard.type("correct horse");
  await tabs(["Fleece prices", "Sign in · Wool Market"]);
  await picture("handover");
  await page.emulateMedia({ colorScheme: "dark" });
  await picture("handover-dark");
  await page.keyboard.press("Enter");
  await sees("#0f0");
  await page.getByRole("button", { name: "Done" }).click();
  assert.equal(await waiting, "who=ada@example.com");
  await page.getByText(reason).waitFor({ state: "hidden" });
  const log = JSON.stringify(await call("GET", `/v1/sessions/${session.id}/events`));
  assert.ok(log.includes("[redacted]") && !log.includes("horse"), log);
});

test("it follows a move, lets a pause stand, and says when it is over", async (t) => {
  const session = await newSession(t);
  await session.goto((await newSite(t, { "/": `${GREEN}<input id=field autofocus>` }))("/"));
  const { page, click, sees, picture } = await openView(t, session.liveUrl);
  const shows = async (colour) => {
    await session.evaluate(paint(colour));
    await sees(colour);
  };
  await shows("#f00");
  await session.command("move");
  await shows("#00f");
  await click(20, 15);
  await page.keyboard.type("still here");
  await eventually(() => session.evaluate("field.value"), "still here");

  await session.command("pause");
  await page.getByText("This session is paused").waitFor();
  await picture("paused");
  await (await page.waitForEvent("websocket")).waitForEvent("close");
  assert.equal((await session.get()).status, "PAUSED");
  await page.getByRole("button", { name: "Resume" }).click();
  await sees("#0f0");

  const { liveUrl } = await session.command("rotate-urls");
  await page.getByText("This link no longer works").waitFor();
  assert.equal((await page.reload()).status(), 401);
  await page.getByText("This link no longer works").waitFor();
  await page.goto(liveUrl);
  await sees("#0f0");
  await session.command("release");
  await page.getByText("This session has ended").waitFor();
});

test("a viewer that does not draw gets two frames, and then the newest", async (t) => {
  const session = await newSession(t);
  await session.goto((await newSite(t, { "/": GREEN }))("/"));
  const { liveUrl } = await call("GET", `/v1/sessions/${session.id}/live`);
  const socket = new WebSocket(liveUrl.replace("http", "ws"));
  t.after(() => socket.terminate());
  const frames = [];
  socket.on("message", (data, isFrame) => isFrame && frames.push(data));
  await once(socket, "open");
  for (const nonsense of ["{", "{}", `{"type":"mouse","x":"left"}`, `{"type":"showTab","id":"none"}`])
    socket.send(nonsense);
  await eventually(() => frames.length > 0, true);
  const { page, sees } = await openView(t, liveUrl);
  await session.evaluate(`(async () => {
    for (let step = 0; step < 30; step++) await new Promise(requestAnimationFrame), ${paint('#" + (100 + step) + "')};
    ${paint("#00f")};
  })()`);
  await sees("#00f");
  assert.equal(frames.length, 2);

  socket.on("message", (_, isFrame) => isFrame && socket.send(`{"type":"drawn"}`));
  socket.send(`{"type":"drawn"}`);
  const isBlue = async (bytes) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0);
    return canvas.getImageData(0, 0, 1, 1).data[2] > 240;
  };
  await eventually(() => page.evaluate(isBlue, [...frames.at(-1)]), true);
  assert.ok(frames.length < 10, `${frames.length} frames`);
});
