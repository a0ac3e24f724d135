// Publishes a job to JetStream, and hears of its end by an event.
//
//   npm install @nats-io/transport-node
//   NATS_URL=nats://127.0.0.1:4222 NATS_TOKEN=… node examples/nats-job.js https://example.com

import { randomUUID } from "node:crypto";
import process from "node:process";
import { connect } from "@nats-io/transport-node";

/**
 * The parts of a Job that are read here.
 * @typedef {object} Job
 * @property {string} id
 * @property {string} status
 * @property {{ value: { title: string } }[]} results
 * @property {{ code: string, message: string } | null} error
 */

const { NATS_URL, NATS_TOKEN, NATS_USER, NATS_PASSWORD, NAMESPACE = "default" } = process.env;
const nats = await connect({ servers: NATS_URL, token: NATS_TOKEN, user: NATS_USER, pass: NATS_PASSWORD });
try {
  // Subscribed first, so that a quick job's event is not missed.
  const events = nats.subscribe(`drover.events.${NAMESPACE}.job.*`);

  // The same id again is the same job, so it is safe to publish twice.
  const id = randomUUID();
  const job = JSON.stringify({ id, actions: [{ action: "goto", url: process.argv[2] }] });
  const reply = await nats.request(`drover.jobs.${NAMESPACE}.submit`, job, { timeout: 30_000 });
  const { error } = /** @type {{ error?: { description: string } }} */ (reply.json());
  if (error) throw new Error(`JetStream did not store the job: ${error.description}`);

  for await (const event of events) {
    const { data } = /** @type {{ data: Job }} */ (event.json());
    if (data.id !== id) continue;
    console.log(`${data.status}: ${data.error ? data.error.code : data.results[0]?.value.title}`);
    process.exitCode = data.status === "SUCCEEDED" ? 0 : 1;
    break;
  }
} finally {
  await nats.close();
}
