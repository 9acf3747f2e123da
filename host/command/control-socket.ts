// How `ctl` finds a run. Its sockets are abstract, so none outlives it, and their names end at random, so none can be
// taken first. Anyone may connect to such a socket or make one like it, so each side asks the kernel who the other is.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { libc, SystemError } from "../system/libc.js";
import { readLink } from "../system/proc.js";

const SOL_SOCKET = 1;
const SO_PEERCRED = 17;
const NAME_RANDOM_BYTES = 12;
const getsockopt = libc.func("int getsockopt(int socket, int level, int name, void *value, void *size)");

/** A pid means one process only within its namespace. */
const prefixFor = (pid: number): string => `tracepin/${readLink(process.pid, "ns/pid")}/${pid}/`;

function peerOf(socket: Socket): { pid: number; isOwnUser: boolean } {
  const credentials = new Uint32Array(3);
  const { fd } = (socket as Socket & { _handle: { fd: number } })._handle;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, Uint32Array.of(credentials.byteLength)) !== 0)
    throw new SystemError("getsockopt");
  const [pid, uid] = credentials;
  return { pid: pid!, isOwnUser: uid === process.geteuid!() };
}

/** `serve` gets only this user's connections. */
export async function listenFor(pid: number, serve: (socket: Socket) => void): Promise<Server> {
  const server = createServer((socket) => {
    socket.on("error", () => socket.destroy());
    if (peerOf(socket).isOwnUser) serve(socket);
    else socket.destroy();
  });
  await once(server.listen(`\0${prefixFor(pid)}${randomBytes(NAME_RANDOM_BYTES).toString("hex")}`), "listening");
  // A connection that cannot be accepted fails for its maker alone.
  return server.on("error", () => undefined);
}

/** Those that claim to belong to a run that was given this process. */
export function socketsFor(pid: number): string[] {
  const names = readFileSync("/proc/net/unix", "latin1").matchAll(/ @(tracepin\/\S+?)@*$/gm);
  const prefix = prefixFor(pid);
  return [...new Set(Array.from(names, ([, name]) => name!))].filter((name) => name.startsWith(prefix));
}

export type Reach = { readonly socket: Socket; readonly tracer: number } | "another user's" | undefined;

export async function reachRunOf(pid: number): Promise<Reach> {
  let found: Reach;
  for (const name of socketsFor(pid)) {
    const socket = connect(`\0${name}`);
    if (!(await once(socket, "connect").catch(() => undefined))) continue;
    const peer = peerOf(socket);
    if (peer.isOwnUser) return { socket, tracer: peer.pid };
    socket.destroy();
    found = "another user's";
  }
  return found;
}

/** Each side sends one line of JSON. Undefined where the other went away first. */
export function receive<Message>(socket: Socket): Promise<Message | undefined> {
  return new Promise<string | undefined>((resolve) => {
    let text = "";
    socket.setEncoding("utf8").on("data", (more: string) => {
      text += more;
      if (more.endsWith("\n")) resolve(text);
    });
    socket.on("error", () => resolve(undefined)).on("close", () => resolve(undefined));
  }).then((line) => (line === undefined ? undefined : (JSON.parse(line) as Message)));
}

export function send(socket: Socket, message: unknown): void {
  socket.write(`${JSON.stringify(message)}\n`);
}
