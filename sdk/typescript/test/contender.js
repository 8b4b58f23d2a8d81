// Takes turns at a lock with the other SDKs' contenders until SIGTERM. Arguments: ADDRESSES LOCK FILE
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@tenure-dev/client";

const [addresses, name, file] = process.argv.slice(2);
let stopping = false;
process.on("SIGTERM", () => (stopping = true));

const client = new Client(addresses);
while (!stopping) {
  await client.withLock(name, { ttlMs: 10_000 }, async ({ fence }) => {
    appendFileSync(file, `enter typescript ${fence}\n`);
    await sleep(2);
    appendFileSync(file, `leave typescript ${fence}\n`);
  });
}
await client.close();
