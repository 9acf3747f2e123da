// The channel between `ctl` and a run.

import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { type ErrorKind, TracepinError } from "../model/error.js";
import { libc, SystemError } from "../system/libc.js";
import { readLink } from "../system/proc.js";
import type { TraceInfo } from "../trace/info.js";
import { errors } from "../tracer/errors.js";
import type { Session } from "../tracer/session.js";

// How `ctl` finds a run. Its sockets are abstract, so none outlives it, and their names end at random, so none can be
// taken first. Anyone may connect to such a socket or make one like it, so each side asks the kernel who the other is.

const SOL_SOCKET = 1;
const SO_PEERCRED = 17;
const NAME_RANDOM_BYTES = 12;
const getsockopt = libc.func("int getsockopt(int socket, int level, int name, void *value, void *size)");

/** A pid means one process only within its namespace, or on its host. A host's name may not fit a socket's. */
function prefixFor(pid: number, host: string | undefined): string {
  const place = host && createHash("sha256").update(host).digest().subarray(0, NAME_RANDOM_BYTES).toString("hex");
  return `tracepin/${place ?? readLink(process.pid, "ns/pid")}/${pid}/`;
}

function peerOf(socket: Socket): { pid: number; isOwnUser: boolean } {
  const credentials = new Uint32Array(3);
  const { fd } = (socket as Socket & { _handle: { fd: number } })._handle;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, Uint32Array.of(credentials.byteLength)) !== 0)
    throw new SystemError("getsockopt");
  const [pid, uid] = credentials;
  return { pid: pid!, isOwnUser: uid === process.geteuid!() };
}

/** `serve` gets only this user's connections. */
async function listenFor(pid: number, host: string | undefined, serve: (socket: Socket) => void): Promise<Server> {
  const server = createServer((socket) => {
    socket.on("error", () => socket.destroy());
    if (peerOf(socket).isOwnUser) serve(socket);
    else socket.destroy();
  });
  await once(server.listen(`\0${prefixFor(pid, host)}${randomBytes(NAME_RANDOM_BYTES).toString("hex")}`), "listening");
  // A connection that cannot be accepted fails for its maker alone.
  return server.on("error", () => undefined);
}

/** The names of the sockets that claim to belong to a run on this process. */
export function socketsFor(pid: number, host?: string): string[] {
  const names = readFileSync("/proc/net/unix", "latin1").matchAll(/ @(tracepin\/\S+?)@*$/gm);
  const prefix = prefixFor(pid, host);
  return [...new Set(Array.from(names, ([, name]) => name!))].filter((name) => name.startsWith(prefix));
}

export type RunLookup = { readonly socket: Socket; readonly tracer: number } | "another user's" | undefined;

export async function reachRunOf(pid: number, host?: string): Promise<RunLookup> {
  let found: RunLookup;
  for (const name of socketsFor(pid, host)) {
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

export type CtlRequest =
  | { readonly verb: "status" | "stop" }
  | { readonly verb: "add"; readonly tracepoint: string }
  | { readonly verb: "enable" | "disable" | "delete"; readonly number: number }
  | { readonly verb: "save"; readonly path: string };

/** `pid` is the process by which the run was found. */
type CtlMessage = CtlRequest & { readonly pid: number };

export interface CtlResult {
  readonly info: TraceInfo;
  /** The tracepoint that the request was about. */
  readonly number?: number;
  /** The run's own trace file. */
  readonly output?: string | undefined;
  readonly warnings: readonly string[];
}

export type CtlReply = CtlResult | { readonly failure: { kind: ErrorKind; message: string; hints: readonly string[] } };

interface Steerable {
  readonly session: Session;
  readonly output: string | undefined;
  /** False where the command that started the run would not know what to do with another tracepoint's snapshots. */
  readonly takesMore: boolean;
}

async function execute(run: Steerable, request: CtlMessage): Promise<Pick<CtlResult, "info" | "number">> {
  const { session, takesMore } = run;
  if (!session.traces(request.pid)) throw errors.noRun(String(request.pid));
  switch (request.verb) {
    case "status":
      return { info: session.status() };
    case "stop":
      return { info: await session.stop() };
    case "save":
      return { info: await session.save(request.path) };
    case "add":
      if (!takesMore) throw errors.fixedTracepoints();
      return { number: await session.add(request.tracepoint), info: session.status() };
    case "enable":
    case "disable":
    case "delete":
      await session[request.verb](request.number);
      return { number: request.number, info: session.status() };
  }
}

async function replyTo(run: Steerable, request: CtlMessage): Promise<CtlReply> {
  const { warnings } = run.session;
  // `status` and `stop` give every warning, since a run in the background shows them nowhere else.
  const known = request.verb === "status" || request.verb === "stop" ? 0 : warnings.length;
  try {
    return { ...(await execute(run, request)), output: run.output, warnings: warnings.slice(known) };
  } catch (error) {
    const { message } = error as Error;
    const { kind, hints } = error instanceof TracepinError ? error : { kind: "refused" as const, hints: [] };
    return { failure: { kind, message, hints } };
  }
}

/** Listens until the run ends. */
export async function serveCtl(run: Steerable): Promise<void> {
  const silent = new Set<Socket>();
  const serve = async (socket: Socket): Promise<void> => {
    silent.add(socket);
    const request = await receive<CtlMessage>(socket).finally(() => silent.delete(socket));
    if (request) send(socket, await replyTo(run, request));
    socket.destroySoon();
  };
  const { host, pids, finished } = run.session;
  const servers = await Promise.all(
    pids.map((pid) => listenFor(pid, host, (socket) => void serve(socket).catch(() => socket.destroy()))),
  );
  const close = (): void => {
    for (const server of servers) server.close();
    for (const socket of silent) socket.destroy();
  };
  finished.then(close, close);
}
