import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { CounterService } from "@tenure-dev/client/v1/counter_pb";

import { Rig, unique } from "./rig.js";

const rig = await Rig.start();
after(() => rig.stop());

const toRedis = await rig.proxy(rig.redis);
const hops = {
  "the server's reply": await rig.proxied(),
  "Redis's reply": { proxy: toRedis, client: rig.client((await rig.server([], toRedis.address)).address) },
};

for (const [hop, { client, proxy }] of Object.entries(hops)) {
  const { sessions, tokens, rateLimits } = client;
  const lossy = async (call) => {
    let dropped = false;
    void proxy.dropReply().then(() => (dropped = true));
    const result = await call();
    assert.ok(dropped, "no reply was lost");
    return result;
  };

  describe(`one effect and the first answer, when ${hop} is lost`, () => {
    test("locks", async () => {
      const name = unique();
      const lease = await lossy(() => client.tryLock(name));
      assert.deepEqual((await rig.state(name)).holders.map(({ fence }) => fence), [lease.fence]);
      await lossy(() => lease.unlock());
      const next = await client.tryLock(name);
      await lossy(() => next.unlock());
      assert.deepEqual((await rig.state(name)).holders, []);
    });

    test("once", async () => {
      const once = (key, work) => client.once(key, { waitMs: 0 }, work).then(String, (error) => error.message);
      const number = (attempt) => `${attempt.number}`;
      assert.equal(await lossy(() => once(unique(), number)), "1");
      for (const [ending, repeat] of [[() => "done", "done"], [() => assert.fail("done"), "2"]]) {
        const key = unique();
        let dropped;
        const work = () => {
          dropped = proxy.dropReply();
          return ending();
        };
        assert.equal(await once(key, work), "done");
        await dropped;
        assert.equal(await once(key, number), repeat);
      }
    });

    test("sessions", async () => {
      const subject = unique();
      const { token, session } = await lossy(() => sessions.create({ subject }));
      assert.equal((await lossy(() => sessions.update(token, "new", session.version))).version, 2n);
      const rotated = await lossy(() => sessions.rotate(token));
      assert.equal(await lossy(() => sessions.revoke(rotated.token)), true);
      const [second] = [await sessions.create({ subject }), await sessions.create({ subject })];
      assert.equal(await lossy(() => sessions.revokeById(subject, second.session.id)), true);
      assert.equal(await lossy(() => sessions.revokeAll(subject)), 1);
    });

    test("tokens and codes", async () => {
      const subject = unique();
      const issue = () => lossy(() => tokens.issue("p", { subject, payload: "x" }));
      const [spent, revoked] = [await issue(), await issue(), await issue()];
      assert.equal((await lossy(() => tokens.consume("p", spent))).payload.toString(), "x");
      assert.equal(await lossy(() => tokens.revoke("p", revoked)), true);
      const code = await lossy(() => tokens.issueCode("p", subject, { payload: "y" }));
      assert.equal((await lossy(() => tokens.consumeCode("p", subject, code))).toString(), "y");
      assert.equal(await lossy(() => tokens.revokeAll("p", subject)), 1);
    });

    test("rate limits and stubs", async () => {
      const [name, limit] = [unique(), { limit: 5, periodMs: 3_600_000 }];
      assert.equal((await lossy(() => rateLimits.allow(name, limit))).remaining, 4);
      await lossy(() => rateLimits.reset(name, limit));
      assert.equal((await rateLimits.peek(name, limit)).remaining, 5);
      assert.equal((await lossy(() => client.stub(CounterService).addCounter({ name, delta: 1n }))).value, 1n);
    });
  });
}
