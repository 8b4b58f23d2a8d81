import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP proxy that loses and delays traffic on demand. */
export class Proxy {
  /** What new connections are told that they may have open, as nginx tells them 128. */
  maxStreams;
  /** Over the proxy's life. */
  maxConnections = Infinity;
  connections = 0;
  #listener = createServer();
  #sockets = new Set();
  #mode = "pass";
  #trap;

  static async start(target) {
    const proxy = new Proxy();
    proxy.target = target;
    proxy.#listener.on("connection", (caller) => proxy.#join(caller, proxy.target)).listen(0, "127.0.0.1");
    await once(proxy.#listener, "listening");
    proxy.address = `127.0.0.1:${proxy.#listener.address().port}`;
    return proxy;
  }

  /** Drops all traffic, and closes nothing. */
  silence() {
    this.#mode = "silent";
  }

  /** Closes every connection, now and to come. */
  refuse() {
    this.#mode = "refuse";
    for (const socket of this.#sockets) socket.destroy();
  }

  heal() {
    this.#mode = "pass";
  }

  /** Closes a connection in place of passing on the next reply, and resolves then. */
  async dropReply() {
    (await this.holdReply()).drop();
  }

  /** Resolves when the next reply arrives, to a gRPC call or a Redis script. It goes no further until it is passed. */
  holdReply() {
    return new Promise((resolve) => (this.#trap = resolve));
  }

  close() {
    this.refuse();
    this.#listener.close();
  }

  #join(caller, target) {
    if (++this.connections > this.maxConnections || this.#mode === "refuse") return caller.destroy();
    const [host, port] = target.split(":");
    const server = connect({ host, port });
    const drop = () => [caller, server].forEach((socket) => socket.destroy());
    for (const socket of [caller, server]) {
      this.#sockets.add(socket);
      socket.setNoDelay().on("error", () => {});
      socket.on("close", () => this.#mode === "silent" || drop());
    }
    let protocol;
    caller.on("data", (chunk) => {
      protocol ??= chunk.toString("latin1").startsWith("*") ? new Resp() : new Http2();
      protocol.sent?.(chunk);
      if (this.#mode !== "silent") server.write(chunk);
    });
    let { maxStreams } = this;
    // An HTTP/2 server may speak first.
    server.on("data", (chunk) => {
      if (maxStreams) [chunk, maxStreams] = [withMaxStreams(chunk, maxStreams), undefined];
      const isReply = (protocol ??= new Http2()).isReply(chunk);
      if (this.#mode === "silent") return;
      if (!isReply || !this.#trap) return caller.write(chunk);
      server.pause();
      this.#trap({ drop, pass: () => caller.write(chunk, () => server.resume()) });
      this.#trap = undefined;
    });
  }
}

/** Adds SETTINGS_MAX_CONCURRENT_STREAMS to a server's first chunk, which begins with its whole SETTINGS frame. */
function withMaxStreams(chunk, count) {
  const size = chunk.readUIntBE(0, 3);
  const setting = Buffer.from([0, 3, 0, 0, 0, 0]);
  setting.writeUInt32BE(count, 2);
  chunk.writeUIntBE(size + setting.length, 0, 3);
  return Buffer.concat([chunk.subarray(0, 9 + size), setting, chunk.subarray(9 + size)]);
}

class Http2 {
  #unread = Buffer.alloc(0);

  /** Whether a HEADERS frame begins in this chunk. */
  isReply(chunk) {
    let found = false;
    for (this.#unread = Buffer.concat([this.#unread, chunk]); this.#unread.length >= 9; ) {
      found ||= this.#unread[3] === 1;
      const size = 9 + this.#unread.readUIntBE(0, 3);
      if (this.#unread.length < size) break;
      this.#unread = this.#unread.subarray(size);
    }
    return found;
  }
}

class Resp {
  #script = false;

  sent(chunk) {
    this.#script = /\r\neval(sha)?\r\n/i.test(chunk);
  }

  isReply(chunk) {
    return this.#script && !chunk.includes("NOSCRIPT");
  }
}
