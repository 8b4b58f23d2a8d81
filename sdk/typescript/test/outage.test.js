import assert from "node:assert/strict";
import { after, test } from "node:test";

import { UnavailableError } from "@tenure-dev/client";

import { failure, Rig, unique, until } from "./rig.js";

const rig = await Rig.start();
after(() => rig.stop());

test("a call says why Redis is unusable", async () => {
  const proxy = await rig.proxy(rig.redis);
  const client = rig.client((await rig.server([], proxy.address)).address, { retryForMs: 0 });
  await proxy.close();
  await until(async () => {
    const error = await failure(client.tryLock(unique()));
    assert.ok(error instanceof UnavailableError);
    return error.reason === "ERROR_REASON_STORE_UNAVAILABLE" && error.message.includes("Redis");
  });
});
