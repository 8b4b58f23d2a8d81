import { type DescMethod, fromBinary, type Message } from "@bufbuild/protobuf";
import { type Client, connectivityState, type Metadata, type ServiceError } from "@grpc/grpc-js";

import { onAbort, type Signals, throwIfAborted } from "./abort.js";
import { type ConnectionOptions, dialers, headers } from "./dial.js";
import { UnavailableError } from "./errors.js";
import { fromStatus, transient } from "./status.js";
import { pause } from "./time.js";

/** How long a channel may take to connect. grpc-js has no such limit of its own. */
const connectMs = 4000;
const connectPollMs = 5;
/** How long a server that failed a call is passed over. It stands in for health checks, which grpc-js lacks. */
const shunMs = 3000;

/** The channel to one address. */
class Server {
  channel: Client;
  shunnedUntil = 0;
  #downSince: number | undefined;

  constructor(private readonly dial: () => Client) {
    this.channel = dial();
  }

  /** Starts to connect if need be, and replaces a channel that is stuck. Closing one leaves its running calls alone. */
  state(): connectivityState {
    const state = this.channel.getChannel().getConnectivityState(true);
    const now = performance.now();
    this.#downSince = state === connectivityState.READY ? undefined : (this.#downSince ?? now);
    if (now - (this.#downSince ?? now) <= connectMs) return state;
    this.channel.close();
    this.channel = this.dial();
    this.#downSince = now;
    return this.state();
  }
}

/** Spreads single attempts over the servers. */
export class Servers {
  readonly #all: Server[];
  readonly #headers: Metadata;
  #turn = 0;

  constructor(addresses: string | readonly string[], options: ConnectionOptions) {
    this.#headers = headers(options);
    this.#all = dialers(addresses, options).map((dial) => new Server(dial));
  }

  /** Makes one attempt. It throws a TenureError, or the reason of a signal that aborted. */
  async send(method: DescMethod, request: Buffer, timeoutMs: number, signals: Signals): Promise<Message> {
    const deadline = Date.now() + timeoutMs;
    const server = await this.#pick(timeoutMs, signals);
    throwIfAborted(signals);
    let unlisten = (): void => {};
    try {
      return await new Promise<Message>((resolve, reject) => {
        const settle = (error: ServiceError | null, reply?: Message): void =>
          error ? reject(fromStatus(error)) : resolve(reply as Message);
        const call = server.channel.makeUnaryRequest(...codec(method), request, this.#headers, { deadline }, settle);
        unlisten = onAbort(signals, () => call.cancel());
      });
    } catch (error) {
      throwIfAborted(signals);
      if (transient(error)) server.shunnedUntil = performance.now() + shunMs;
      throw error;
    } finally {
      unlisten();
    }
  }

  /** Yields the replies of one streaming call, and throws as send does. */
  async *stream(method: DescMethod, request: Buffer, signals: Signals): AsyncGenerator<Message> {
    const server = await this.#pick(connectMs, signals);
    throwIfAborted(signals);
    const call = server.channel.makeServerStreamRequest(...codec(method), request, this.#headers);
    call.on("error", () => {}); // cancelling raises one after the loop has stopped listening
    const unlisten = onAbort(signals, () => call.cancel());
    try {
      yield* call as AsyncIterable<Message>;
    } catch (error) {
      throwIfAborted(signals);
      throw fromStatus(error as ServiceError);
    } finally {
      unlisten();
      call.cancel();
    }
  }

  close(): void {
    for (const server of this.#all) server.channel.close();
  }

  // Only a connected server is given a call, since one that may wait for a day would wait as long for a connection.
  async #pick(timeoutMs: number, signals: Signals): Promise<Server> {
    const giveUpAt = performance.now() + Math.min(timeoutMs, connectMs);
    for (;;) {
      throwIfAborted(signals);
      const now = performance.now();
      const states = this.#all.map((server) => server.state());
      // When all have failed, a call fails at once, and its error says why.
      const allFailed = states.every((state) => state === connectivityState.TRANSIENT_FAILURE);
      const usable = this.#all.filter((_, i) => allFailed || states[i] === connectivityState.READY);
      const trusted = usable.filter((server) => server.shunnedUntil <= now);
      const choice = trusted.length > 0 ? trusted : usable;
      const server = choice[this.#turn++ % choice.length];
      if (server) return server;
      if (now >= giveUpAt) throw new UnavailableError("no server accepted a connection in time");
      await pause(connectPollMs, signals);
    }
  }
}

function codec(method: DescMethod): [path: string, encode: (request: Buffer) => Buffer, decode: (reply: Buffer) => Message] {
  return [`/${method.parent.typeName}/${method.name}`, (request) => request, (reply) => fromBinary(method.output, reply)];
}
