import assert from "node:assert/strict";
import { test } from "node:test";
import { call, eventually, newSession, newSite } from "../support/js/session.js";
import { openConsole } from "./person.js";

const { API_KEY, HTTP_URL } = process.env;
const MARKUP = `<img src=x onerror="document.title='ran'"><b>bold</b>`;
const SHOP = `<title>Wool Market</title><body style="margin: 0; font: 28px sans-serif; background: #f4f2ec">
  <h1 style="margin: 0; padding: 40px; background: #2f4f7f; color: white">Wool Market</h1>
  <p style="padding: 40px">Your card was declined.<script>document.cookie = "seen=yes"</script>`;
const withoutBrowser = { browser: false, shell: true };

test("a key opens its own namespace, and only an operator's shows workers", async (t) => {
  await newSession(t, { name: "not-the-shops", ...withoutBrowser });
  const { page, press, follow, sees, picture } = await openConsole(t, "#workers");
  const signIn = async (key) => {
    await page.getByLabel("API key").fill(key);
    await press(page, "Sign in");
  };
  await signIn("wröng");
  await sees("this API key is not known");
  await picture("gate");
  await signIn("shop-key");
  await sees("No sessions yet");
  await picture("empty");
  assert.deepEqual(await page.locator("#views a").allTextContents(), ["Sessions", "Jobs", "Saved logins"]);
  assert.equal(await page.locator("#grant").textContent(), "shop");
  await follow("Jobs");
  await page.reload();
  await sees("No jobs yet");

  await Promise.all([page.waitForEvent("load"), press(page, "Sign out")]);
  await page.getByLabel("API key").waitFor();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage])), /shop-key/);
  await page.evaluate((key) => (location.hash = `key=${key}`), API_KEY);
  await sees("not-the-shops");
  await sees("Workers");
  assert.equal(page.url(), `${HTTP_URL}/`);
});

test("sessions are paused, resumed, moved, viewed and released, and workers drained", async (t) => {
  const session = await newSession(t, { name: "checkout", userMetadata: { note: MARKUP } });
  const other = await newSession(t, { name: "invoices", ...withoutBrowser });
  const { page, row, press, follow, confirm, sees, lists } = await openConsole(t, `#key=${API_KEY}`);
  await follow("Running");
  await lists(["invoices", "checkout"]);
  await press(row("checkout"), "Pause");
  await lists(["invoices"]);
  await follow("All");
  await press(row("checkout"), "Resume");
  await sees("Running", row("checkout"));
  await press(row("checkout"), "Move");
  await sees("Moved checkout");
  const { workerId, moves } = await session.get();
  assert.equal(moves, 1);
  await sees(workerId, row("checkout"));

  // A change from elsewhere appears by itself, and takes no focus away.
  const link = row("checkout").getByRole("link", { name: "Live view" });
  await link.focus();
  await session.command("handover", { reason: MARKUP });
  await sees(MARKUP, row("checkout"));
  const [view] = await Promise.all([page.context().waitForEvent("page"), page.keyboard.press("Enter")]);
  await view.locator("[data-link=live]").waitFor();
  assert.equal(await view.evaluate(() => sessionStorage.getItem("key")), null);
  await view.close();

  await press(page, "checkout");
  await sees("onerror", page.locator("dialog pre"));
  assert.equal(await page.locator("img, b").count(), 0);
  await press(page, "Close");
  await press(row("checkout"), "Release");
  await press(page, "Back");
  assert.equal((await session.get()).status, "RUNNING");
  await confirm("checkout", "Release");
  await sees("Completed", row("checkout"));

  const { workerId: drained } = await other.get();
  await follow("Workers");
  await sees("1 of 4", row(drained));
  await confirm(drained, "Drain");
  await sees("Draining", row(drained));
  await sees("0 of 4", row(drained));
  await eventually(async () => [drained, null].includes((await other.get()).workerId), false);

  // With the other worker draining, there is nowhere to go.
  await follow("Sessions");
  await press(row("invoices"), "Move");
  await sees(/^Move invoices: .+/);
  await follow("Workers");
  await press(row(drained), "Undrain");
  await sees("Serving", row(drained));
});

test("a failed job shows its page, a job is cancelled, and a login is deleted", async (t) => {
  const url = await newSite(t, { "/": SHOP });
  const session = await newSession(t, { name: "wool-market" });
  await session.goto(url("/"));
  await call("POST", "/v1/contexts", { name: "ada", fromSession: session.id });
  const submit = (id, action) => call("POST", "/v1/jobs", { id, sessionId: session.id, actions: [action] });
  await submit("prices", { action: "content" });
  await submit("order:1042", { action: "evaluate", expression: `throw ${JSON.stringify(MARKUP)}` });
  await submit("slow", { action: "wait", ms: 600_000, timeoutMs: 700_000 });

  const { page, row, press, follow, confirm, sees, lists, picture } = await openConsole(t, `#key=${API_KEY}`);
  await follow("Jobs");
  await sees(MARKUP, row("order:1042"));
  await picture("jobs");
  await row("order:1042").getByRole("img").click();
  const shot = page.getByRole("dialog").getByRole("img");
  await eventually(() => shot.evaluate((image) => image.naturalWidth), 1280);
  await sees(url("/"), page.getByRole("dialog"));
  await picture("job");
  await press(page, "Close");
  await confirm("slow", "Cancel");
  await sees("Cancelled", row("slow"));
  await follow("Failed");
  await lists(["order:1042"]);

  await follow("Saved logins");
  await sees("127.0.0.1", row("ada"));
  await picture("logins");
  await confirm("ada", "Delete");
  await sees("No saved logins yet");
});

test("lists are paged and searched, and say when they are not up to date", async (t) => {
  const names = Array.from({ length: 26 }, (_, index) => `login-${index}`);
  for (const name of names) await call("POST", "/v1/contexts", { name });
  await newSession(t, { name: "needle", userMetadata: { shop: "a&b=c?" }, ...withoutBrowser });
  const { page, press, follow, sees, lists } = await openConsole(t, `#key=${API_KEY}`);
  await page.getByRole("searchbox").fill("A&B=C?");
  await lists(["needle"]);
  await follow("Ended");
  await sees("Nothing matches");

  await follow("Saved logins");
  await lists(names.slice(1).reverse());
  await press(page, "Next");
  await lists(["login-0"]);
  await sees("26–26 of 26");
  await call("DELETE", "/v1/contexts/login-0");
  await sees("1–25 of 25");

  await page.route("**/v1/**", (route) => route.abort());
  await sees("Not up to date: the dispatcher does not answer");
  await lists(names.slice(1).reverse());
  await page.unrouteAll();
  await page.getByText("Not up to date").waitFor({ state: "hidden" });

  await page.route("**/v1/**", (route) => route.continue({ headers: { "x-api-key": "withdrawn" } }));
  await sees("Not signed in: this API key is not known");
  assert.equal(await page.locator("tbody tr").count(), 0);
});
