import { createSecureContext, type SecureContextOptions } from "node:tls";

import { type ChannelCredentials, type ChannelOptions, Client, credentials, Metadata } from "@grpc/grpc-js";

import { invalid } from "./status.js";

/** How to reach the servers. The defaults suit a server without TLS or authentication. */
export interface ConnectionOptions {
  /** Keeps these names apart from other applications'. The default is the API key's, or else "default". */
  namespace?: string;
  /** Sent with every call. Without TLS it travels in clear. */
  apiKey?: string;
  /** `true` trusts Node's authorities. An object gives `ca`, and `cert` and `key` for mutual TLS. */
  tls?: boolean | SecureContextOptions;
  /** These follow the SDK's own options for grpc-js, and so override them. */
  channelOptions?: ChannelOptions;
}

const channelDefaults: ChannelOptions = {
  "grpc.service_config": JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }),
  "grpc.service_config_disable_resolution": 1,
  // The SDK retries by itself, because a lease's deadline depends on when each attempt was sent.
  "grpc.enable_retries": 0,
  // grpc-js would send even loopback calls to the environment's web proxy.
  "grpc.enable_http_proxy": 0,
  "grpc.max_receive_message_length": 16 << 20,
  // Pings are all that tells a long wait from a silent server.
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 5000,
  // gRPC's own backoff grows to two minutes, in which every lease would lapse.
  "grpc.initial_reconnect_backoff_ms": 50,
  "grpc.max_reconnect_backoff_ms": 1000,
  // A new channel must not inherit a connection that is stuck.
  "grpc.use_local_subchannel_pool": 1,
};

export type LaneName = "general" | "lease";

/** Opens a channel to one address. Channels of different lanes never share a connection. */
export type Dialer = (lane: LaneName) => Client;

/** Returns a dialer for each address. Under TLS each is verified by its own host. */
export function dialers(addresses: string | readonly string[], options: ConnectionOptions): Dialer[] {
  const list = typeof addresses === "string" ? addresses.split(",") : addresses;
  if (!list?.length) throw invalid("address", "must name a server");
  const security = transport(options.tls);
  // Channels with equal options share their connections if the user turns the shared pool back on. grpc-js does not know
  // the option "tenure.lane", but it keeps the lanes apart even then.
  const channelOptions = { ...channelDefaults, ...options.channelOptions };
  return list
    .map((address) => target(address.trim()))
    .map((address) => (lane) => new Client(address, security, { ...channelOptions, "tenure.lane": lane }));
}

function target(address: string): string {
  const scheme = /^(https?|redis[^:]*):\/\//.exec(address)?.[1];
  if (scheme) throw invalid("address", `must be a Tenure server's HOST:PORT, not a ${scheme} URL`);
  if (/^(dns:\/\/|unix:)/.test(address)) return address;
  const port = Number(/^(?:\[[^\]]+\]|[^\s:/]+):(\d+)$/.exec(address)?.[1]);
  if (port >= 1 && port <= 65535) return `dns:///${address}`;
  throw invalid("address", `must be HOST:PORT, as in 127.0.0.1:7400, not ${JSON.stringify(address)}`);
}

function transport(tls: ConnectionOptions["tls"]): ChannelCredentials {
  if (!tls) return credentials.createInsecure();
  return credentials.createFromSecureContext(createSecureContext(tls === true ? {} : tls));
}

/** The headers that go with every call. */
export function headers({ apiKey = "", namespace = "" }: ConnectionOptions): Metadata {
  const key = apiKey.trim(); // one that was read from a file has a line ending
  for (const [option, value] of Object.entries({ apiKey: key, namespace })) {
    if (/[^ -~]/.test(value)) throw invalid(option, "must be printable ASCII");
  }
  const sent = new Metadata();
  if (key) sent.set("authorization", `Bearer ${key}`);
  if (namespace) sent.set("tenure-namespace", namespace);
  return sent;
}
