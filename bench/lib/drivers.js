// Every contender behind one face, for the cases in which all take the same steps. Each uses its own idiom for them.

import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { sessionAt } from "./fleet.js";

/**
 * @typedef {["goto", string] | ["fill", string, string] | ["click" | "submit" | "read", string]} Step
 *   `submit` is a click that leads to another page, and `read` gives an element's text.
 *
 * @typedef {object} Driver
 * @property {(steps: Step[]) => Promise<unknown>} perform Gives what the last step read.
 * @property {(expression: string) => Promise<any>} evaluate
 * @property {() => Promise<Uint8Array>} screenshot A PNG of the viewport.
 *
 * @typedef {(stage: import("./stage.js").Stage, url: string) => Promise<Driver>} Opener
 * @typedef {Record<Step[0], (target: string, value: string) => any>} Verbs
 */

/** @param {Verbs} verbs @returns {Driver["perform"]} */
const oneByOne = (verbs) => async (steps) => {
  let result;
  for (const [verb, target, value = ""] of steps) result = await verbs[verb](target, value);
  return result;
};

/** @param {Verbs} verbs @param {Step[]} steps */
const translate = (verbs, steps) => steps.map(([verb, target, value = ""]) => verbs[verb](target, value));

/** @param {import("./fleet.js").Door} door @returns {Opener} */
const drover = (door) => async (stage, url) => {
  const session = await sessionAt(stage, door, url);
  /** @type {Verbs} */
  const verbs = {
    goto: (url) => ({ action: "goto", url }),
    fill: (selector, value) => ({ action: "fill", selector, value }),
    click: (selector) => ({ action: "click", selector }),
    submit: (selector) => ({ action: "click", selector }),
    read: (selector) => ({ action: "content", format: "text", selector }),
  };
  return {
    perform: async (steps) => (await session.run(...translate(verbs, steps)))?.content?.trim(),
    evaluate: (expression) => session.evaluate(expression),
    screenshot: async () => Buffer.from((await session.run({ action: "screenshot", format: "png" })).data, "base64"),
  };
};

/**
 * Opens `url` in a page of Playwright's or Puppeteer's, whose locators are alike.
 * @param {object} page
 * @param {(url: string) => Promise<unknown>} page.goto
 * @param {(selector: string) => { fill(value: string): Promise<void>, click(): Promise<void> }} page.locator
 * @param {Driver["evaluate"]} page.evaluate
 * @param {string} url
 * @param {Pick<Verbs, "submit" | "read"> & Pick<Driver, "screenshot">} own
 * @returns {Promise<Driver>}
 */
async function withLocators(page, url, { submit, read, screenshot }) {
  await page.goto(url);
  return {
    perform: oneByOne({
      goto: (url) => page.goto(url),
      fill: (selector, value) => page.locator(selector).fill(value),
      click: (selector) => page.locator(selector).click(),
      submit,
      read,
    }),
    evaluate: (expression) => page.evaluate(expression),
    screenshot,
  };
}

/** @type {Opener} */
async function playwright(stage, url) {
  const page = await stage.playwrightPage();
  return withLocators(page, url, {
    submit: (selector) => page.locator(selector).click(),
    read: (selector) => page.locator(selector).innerText(),
    screenshot: () => page.screenshot(),
  });
}

/** @type {Opener} */
async function puppeteer(stage, url) {
  const page = await stage.puppeteerPage();
  return withLocators(page, url, {
    submit: (selector) => Promise.all([page.waitForNavigation(), page.locator(selector).click()]),
    read: (selector) => page.$eval(selector, (element) => element.textContent),
    screenshot: () => page.screenshot({ optimizeForSpeed: true }),
  });
}

/** @type {Opener} */
async function agentBrowser(stage, url) {
  const browser = stage.agentBrowser();
  await browser.open(url);
  /** @type {Verbs} */
  const verbs = {
    goto: (url) => [["open", url]],
    fill: (selector, value) => [["fill", selector, value]],
    click: (selector) => [["click", selector]],
    submit: (selector) => [["click", selector]],
    read: (selector) => [
      ["wait", selector],
      ["get", "text", selector],
    ],
  };
  const picture = join(browser.folder, "screenshot.png");
  return {
    perform: async (steps) => (await browser.batch(...translate(verbs, steps).flat()))?.text,
    evaluate: (expression) => browser.evaluate(expression),
    screenshot: () => browser.batch(["screenshot", picture]).then(() => readFile(picture)),
  };
}

/** @param {boolean} tuned @returns {Opener} */
const bareCdp = (tuned) => async (stage, url) => {
  const tab = await stage.bareCdp(tuned);
  await tab.goto(url);
  return {
    perform: oneByOne({
      goto: (url) => tab.goto(url),
      fill: (selector, value) => tab.fill(selector, value),
      click: (selector) => tab.click(selector),
      submit: (selector) => tab.loading(() => tab.click(selector)),
      read: (selector) => tab.evaluate(`document.querySelector(${JSON.stringify(selector)}).innerText`),
    }),
    evaluate: (expression) => tab.evaluate(expression),
    screenshot: async () =>
      Buffer.from((await tab.send("Page.captureScreenshot", { optimizeForSpeed: true })).data, "base64"),
  };
};

const OPENERS = {
  "Drover (NATS)": drover("NATS"),
  "Drover (HTTP)": drover("HTTP"),
  Playwright: playwright,
  Puppeteer: puppeteer,
  "agent-browser": agentBrowser,
  "bare CDP": bareCdp(false),
  "bare CDP, Drover's flags": bareCdp(true),
};

/**
 * One trial for every contender, each on its own copy of a page.
 * @param {string} html
 * @param {(driver: Driver, stage: import("./stage.js").Stage) => Promise<import("./measure.js").Trial>} trial
 * @param {string[]} except
 * @returns {Record<string, import("./measure.js").Contender>}
 */
export function everybody(html, trial, except = []) {
  const openers = Object.entries(OPENERS).filter(([label]) => !except.includes(label));
  return Object.fromEntries(
    openers.map(([label, open]) => [
      label,
      async (stage) => trial(await open(stage, await stage.site.page(html)), stage),
    ]),
  );
}

/** The steps that sign `user` in and read the name back. @param {string} loginUrl @param {string} user @returns {Step[]} */
export function login(loginUrl, user) {
  return [
    ["goto", loginUrl],
    ["fill", "#user", user],
    ["fill", "#password", "secret"],
    ["submit", "#submit"],
    ["read", "#who"],
  ];
}
