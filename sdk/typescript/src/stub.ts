import type { DescMessage, DescMethod, DescService, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { create } from "@bufbuild/protobuf";
import type { Duration } from "@bufbuild/protobuf/wkt";

import type { CallOptions, Core } from "./core.js";
import { LockService } from "./gen/tenure/v1/lock_pb.js";
import { millis } from "./time.js";
import { duration, newRequestId } from "./wire.js";

type Call<M extends DescMethod> = (
  request: MessageInitShape<M["input"]>,
  options?: CallOptions,
) => M["methodKind"] extends "unary" ? Promise<MessageShape<M["output"]>> : AsyncIterable<MessageShape<M["output"]>>;

/** A service's unary and server-streaming methods. */
export type Stub<S extends DescService> = {
  [K in keyof S["method"] as S["method"][K]["methodKind"] extends "unary" | "server_streaming" ? K : never]: Call<
    S["method"][K]
  >;
};

type Request = MessageInitShape<DescMessage>;

export function stub<S extends DescService>(core: Core, service: S): Stub<S> {
  const calls: Record<string, (request: Request, options?: CallOptions) => unknown> = {};
  for (const method of service.methods) {
    if (method.methodKind === "unary") {
      calls[method.localName] = (request, options) => unary(core, method, request, options?.signal);
    } else if (method.methodKind === "server_streaming") {
      calls[method.localName] = (request, options) => core.stream(method, request, options?.signal);
    }
  }
  return calls as Stub<S>;
}

/** Gives a request an id if it takes one and has none, and tells each attempt what is left of its wait. */
async function unary(core: Core, method: DescMethod, init: Request, signal?: AbortSignal): Promise<unknown> {
  const request: { requestId?: Uint8Array; wait?: Duration } = { ...(create(method.input, init) as object) };
  // A release's request id is that of the acquire which it withdraws.
  if (request.requestId?.length === 0 && method !== LockService.method.releaseLock) request.requestId = newRequestId();
  const retrier = core.retrier(signal);
  return retrier.run(millis(request.wait), (left) => {
    const attempt = { ...request, wait: request.wait && duration("wait", left) };
    return core.attempt(method, attempt, retrier.signals, left);
  });
}
