import assert from "node:assert/strict";
import { test } from "node:test";

import { Metadata, Server, ServerCredentials, status } from "@grpc/grpc-js";
import { Client } from "@tenure-dev/client";
import { ErrorReasonSchema } from "@tenure-dev/client/v1/errors_pb";

// A length-delimited protobuf field of under 128 bytes.
const field = (number, bytes) => Buffer.concat([Buffer.from([(number << 3) | 2, bytes.length]), Buffer.from(bytes)]);

function refusal(reason) {
  const info = Buffer.concat([field(1, reason), field(2, "tenure.dev")]);
  const metadata = new Metadata();
  const packed = Buffer.concat([field(1, "type.googleapis.com/google.rpc.ErrorInfo"), field(2, info)]);
  metadata.set("grpc-status-details-bin", field(3, packed));
  return { code: status.UNKNOWN, details: "refused", metadata };
}

test("each reason has a class of its name", async (t) => {
  const [server, same] = [new Server(), (bytes) => bytes];
  let reason;
  server.register("/tenure.v1.SessionService/GetSession", (_, answer) => answer(refusal(reason)), same, same, "unary");
  const port = await new Promise((resolve, reject) => {
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (e, port) => (e ? reject(e) : resolve(port)));
  });
  const client = new Client(`127.0.0.1:${port}`, { retryForMs: 0, attemptTimeoutMs: 30_000 });
  t.after(() => client.close().finally(() => server.forceShutdown()));

  for ({ name: reason } of ErrorReasonSchema.values.slice(1)) {
    const words = reason.split("_").slice(2);
    const passing = /STORE_UNAVAILABLE|TOO_FEW_REPLICAS|DRAINING|RECOVERING/.test(reason);
    const name = passing ? "Unavailable" : words.map((word) => word[0] + word.slice(1).toLowerCase()).join("");
    await assert.rejects(client.sessions.get("token"), { name: `${name}Error`, reason });
  }
});
