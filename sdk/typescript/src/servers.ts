import { type DescMethod, fromBinary, getOption, type Message } from "@bufbuild/protobuf";
import { type Client, connectivityState, type Metadata, type ServiceError } from "@grpc/grpc-js";

import { onAbort, type Signals, throwIfAborted } from "./abort.js";
import { type ConnectionOptions, type Dialer, dialers, headers, type LaneName } from "./dial.js";
import { UnavailableError } from "./errors.js";
import { Lane, lane } from "./gen/tenure/v1/options_pb.js";
import { LargeRequests, Pacer } from "./pacing.js";
import { fromStatus, transient } from "./status.js";
import { pause } from "./time.js";

/** How long a channel may take to connect. grpc-js has no such limit of its own. */
const connectMs = 4000;
const connectPollMs = 5;
/** How long a server that failed a call is passed over. It stands in for health checks, which grpc-js lacks. */
const shunMs = 3000;

/** The channel to one address, in one lane. */
class Server {
  channel: Client;
  shunnedUntil = 0;
  /** Whether an attempt to connect has failed or got stuck, and none has succeeded since. */
  unreachable = false;
  #downSince: number | undefined;

  constructor(private readonly dial: () => Client) {
    this.channel = dial();
  }

  /** Starts to connect if need be, and replaces a channel that is stuck. Closing one leaves its running calls alone. */
  state(): connectivityState {
    const state = this.channel.getChannel().getConnectivityState(true);
    const now = performance.now();
    this.#downSince = state === connectivityState.READY ? undefined : (this.#downSince ?? now);
    const stuck = now - (this.#downSince ?? now) > connectMs;
    if (state === connectivityState.READY) this.unreachable = false;
    else if (stuck || state === connectivityState.TRANSIENT_FAILURE) this.unreachable = true;
    if (!stuck) return state;
    this.channel.close();
    this.channel = this.dial();
    this.#downSince = now;
    return this.state();
  }
}

/** One lane's channels, one to each address. */
class Channels {
  readonly #all: Server[];
  #turn = 0;

  constructor(dialers: Dialer[], name: LaneName) {
    this.#all = dialers.map((dial) => new Server(() => dial(name)));
  }

  get unreachable(): boolean {
    return this.#all.every((server) => server.unreachable);
  }

  /** Starts to connect if need be, and tells whether any server is connected. */
  connect(): boolean {
    return this.#all.map((server) => server.state()).includes(connectivityState.READY);
  }

  /** Only a connected server is given a call, since one that may wait for a day would wait as long for a connection. */
  next(): Server | undefined {
    const states = this.#all.map((server) => server.state());
    // When all have failed, a call fails at once, and its error says why.
    const allFailed = states.every((state) => state === connectivityState.TRANSIENT_FAILURE);
    const usable = this.#all.filter((_, i) => allFailed || states[i] === connectivityState.READY);
    const now = performance.now();
    const trusted = usable.filter((server) => server.shunnedUntil <= now);
    const choice = trusted.length > 0 ? trusted : usable;
    return choice[this.#turn++ % choice.length];
  }

  close(): void {
    for (const server of this.#all) server.channel.close();
  }
}

/**
 * Spreads single attempts over the servers.
 *
 * Calls that share a connection hold each other up. Behind a proxy that limits its streams they wait until another call
 * ends, which for a lock's waiter can take hours. So the RPCs of the lease lane, which renew or end a lease or a claim,
 * have connections of their own.
 */
export class Servers {
  readonly #dialers: Dialer[];
  readonly #general: Channels;
  #lease: Channels | undefined;
  readonly #headers: Metadata;
  readonly #pacer = new Pacer();
  readonly #large = new LargeRequests();

  constructor(addresses: string | readonly string[], options: ConnectionOptions) {
    this.#headers = headers(options);
    this.#dialers = dialers(addresses, options);
    this.#general = new Channels(this.#dialers, "general");
  }

  /** Starts to connect. A client that never holds anything has no need to. */
  openLeaseLane(): Channels {
    this.#lease ??= new Channels(this.#dialers, "lease");
    this.#lease.connect();
    return this.#lease;
  }

  /**
   * Makes one attempt, of at most timeoutMs from when its turn comes. It throws a TenureError, or the reason of a signal
   * that aborted.
   */
  async send(method: DescMethod, request: Buffer, timeoutMs: number, signals: Signals): Promise<Message> {
    const send = (): Promise<Message> => this.#send(method, request, timeoutMs, signals);
    if (inLeaseLane(method)) return this.#large.withRoomFor(request.length, timeoutMs, signals, send);
    await this.#pacer.turn();
    return send();
  }

  async #send(method: DescMethod, request: Buffer, timeoutMs: number, signals: Signals): Promise<Message> {
    const deadline = Date.now() + timeoutMs;
    const server = await this.#pick(method, timeoutMs, signals);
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
    const server = await this.#pick(method, connectMs, signals);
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
    this.#general.close();
    this.#lease?.close();
  }

  async #pick(method: DescMethod, timeoutMs: number, signals: Signals): Promise<Server> {
    const giveUpAt = performance.now() + Math.min(timeoutMs, connectMs);
    for (;;) {
      throwIfAborted(signals);
      const server = this.#channelsFor(method).next();
      if (server) return server;
      if (performance.now() >= giveUpAt) throw new UnavailableError("no server accepted a connection in time");
      await pause(connectPollMs, signals);
    }
  }

  // A server at its limit of connections may have taken the general lane's and refuse the lease lane's. To share a
  // connection is then better than to lose the lease.
  #channelsFor(method: DescMethod): Channels {
    if (!inLeaseLane(method)) return this.#general;
    const lease = this.openLeaseLane();
    return lease.unreachable && this.#general.connect() ? this.#general : lease;
  }
}

/** Reading an option decodes it each time. */
const lanes = new WeakMap<DescMethod, Lane>();

function inLeaseLane(method: DescMethod): boolean {
  if (!lanes.has(method)) lanes.set(method, getOption(method, lane));
  return lanes.get(method) === Lane.LEASE;
}

function codec(method: DescMethod): [path: string, encode: (request: Buffer) => Buffer, decode: (reply: Buffer) => Message] {
  return [`/${method.parent.typeName}/${method.name}`, (request) => request, (reply) => fromBinary(method.output, reply)];
}
