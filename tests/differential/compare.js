// Plays seeded scenes with Drover and with Playwright, and prints one line of JSON for each.
// Arguments: the site's URL, a session's actions URL, and the seeds as FIRST..END. The API key is in API_KEY.

import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";
import { VIEWPORT, findChrome } from "../../bench/lib/chrome.js";
import { isSound, sceneOf, suitsPlaywright } from "./scenes.js";

const [site, actionsUrl, seeds] = process.argv.slice(2);
const [first, end] = seeds.split("..").map(Number);

/** Only an action that cannot succeed is given little time, so that no outcome depends on the machine's speed. */
const patience = ({ obstacle }) => (obstacle.forever ? 300 : 30_000);

async function byDrover(scene, url) {
  const selector = [...Array(scene.frames).fill("#frame"), scene.selector].join(" >> ");
  const actions = [
    { action: "goto", url },
    { action: "evaluate", expression: "ask('arm')" },
    { ...scene.step, selector, timeoutMs: patience(scene) },
    { action: "evaluate", expression: "ask('report')" },
  ];
  const request = { method: "POST", body: JSON.stringify({ actions, continueOnError: true }) };
  const reply = await (await fetch(actionsUrl, { ...request, headers: { "x-api-key": process.env.API_KEY } })).json();
  const [opened, armed, acted, reported] = reply.results ?? [];
  const mishap = reply.error ?? [opened, armed, reported].find(({ ok }) => !ok);
  if (mishap) return { error: mishap };
  return {
    seen: { ok: acted.ok, events: reported.value.events, state: reported.value.state ?? undefined },
    error: acted.error,
  };
}

async function byPlaywright(scene, url) {
  await page.goto(url);
  await page.evaluate("ask('arm')");
  const scope = Array(scene.frames)
    .fill()
    .reduce((outer) => outer.frameLocator("#frame"), page);
  const target = scene.selector === "label=Target" ? scope.getByLabel("Target") : scope.locator(scene.selector);
  const { action, count, button, modifiers, value, option } = scene.step;
  const timeout = patience(scene);
  const attempts = {
    click: () => target.click({ clickCount: count, button, modifiers, timeout }),
    hover: () => target.hover({ timeout }),
    fill: () => target.fill(value, { timeout }),
    check: () => target.check({ timeout }),
    select: () => target.selectOption(option, { timeout }),
  };
  const error = await attempts[action]().then(() => undefined, String);
  return { seen: { ok: !error, ...(await page.evaluate("ask('report')")) }, error };
}

function verdictOn(scene, drover, playwright) {
  if (!drover.seen || !isSound(scene, drover.seen)) return "wrong";
  // Playwright can lose a race with a moving control too. Then there is nothing to hold Drover against.
  if (!playwright || !isSound(scene, playwright.seen)) return "sound";
  return isDeepStrictEqual(drover.seen, playwright.seen) ? "same" : "different";
}

const browser = await chromium.launch({ executablePath: findChrome() });
const page = await browser.newPage({ viewport: VIEWPORT });
try {
  for (let seed = first; seed < end; seed++) {
    const scene = sceneOf(seed);
    const url = `${site}?${new URLSearchParams({ scene: JSON.stringify(scene) })}`;
    const [drover, playwright] = await Promise.all([
      byDrover(scene, url),
      suitsPlaywright(scene) && byPlaywright(scene, url),
    ]);
    console.log(JSON.stringify({ seed, verdict: verdictOn(scene, drover, playwright), scene, drover, playwright }));
  }
} finally {
  await browser.close();
}
