// An agent signs in, meets a second factor, hands the browser to a person, and goes on when they press Done.
//
//   DROVER_URL=http://127.0.0.1:7070 DROVER_API_KEY=… node examples/two-factor.js
//
// It brings its own small bank on loopback, so run it against `drover dev`. The code is 481516.

import { once } from "node:events";
import { createServer } from "node:http";

import { text } from "node:stream/consumers";
import { drover } from "./http.js";

/**
 * Runs a batch, and gives the value of its last action.
 * @param {string} id
 * @param {object[]} actions
 */
async function run(id, ...actions) {
  const last = (await drover(`/${id}/actions`, { actions })).results.at(-1);
  if (!last.ok) throw new Error(`${last.action}: ${last.code}: ${last.error}`);
  return last.value;
}

/** @param {string} bank */
async function readBalance(bank) {
  const { id, liveUrl } = await drover("", {});
  try {
    let page = await run(
      id,
      { action: "goto", url: bank },
      { action: "fill", selector: "label=User", value: "ada" },
      { action: "fill", selector: "label=Password", value: "analytical" },
      { action: "click", selector: "text=Sign in" },
      { action: "elements" },
    );
    // Done only says that the person has finished. The page says whether it worked.
    while (/one-time code/i.test(page.elements)) {
      console.log(`The bank wants a code. Enter it here, then press Done: ${liveUrl}`);
      const reason = "Enter the code from your phone, then press Done.";
      page = await run(id, { action: "waitForHuman", reason, timeoutMs: 240_000 }, { action: "elements" });
    }
    console.log(`Signed in. ${page.text}`);
  } finally {
    await drover(`/${id}/release`, {});
  }
}

const bank = createServer(async (request, response) => {
  const form = new URLSearchParams(await text(request));
  let page = `<label>User <input name=user></label> <label>Password <input name=password type=password></label>
    <button>Sign in</button>`;
  if (form.get("code") === "481516") page = "<title>Your account</title>Balance: 1,024.00";
  else if (form.has("code") || form.get("password") === "analytical")
    page =
      "<label>One-time code <input name=code autocomplete=one-time-code autofocus></label> <button>Verify</button>";
  response.writeHead(200, { "content-type": "text/html" }).end(`<form method=post>${page}</form>`);
});
await once(bank.listen(0, "127.0.0.1"), "listening");
try {
  await readBalance(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (bank.address()).port}/`);
} finally {
  bank.close().closeAllConnections();
}
