// The run's end of `ctl`.

import type { Socket } from "node:net";
import { type ErrorKind, TracepinError } from "../model/error.js";
import type { TraceInfo } from "../trace/info.js";
import { errors } from "../tracer/errors.js";
import type { Session } from "../tracer/session.js";
import { listenFor, receive, send } from "./control-socket.js";

export type Order =
  | { readonly verb: "status" | "stop" }
  | { readonly verb: "add"; readonly tracepoint: string }
  | { readonly verb: "enable" | "disable"; readonly number: number }
  | { readonly verb: "save"; readonly path: string };

/** `pid` is the process by which the run was found. */
export type OrderFor = Order & { readonly pid: number };

export interface Outcome {
  readonly info: TraceInfo;
  /** The tracepoint that the order was about. */
  readonly number?: number;
  /** The run's own trace file. */
  readonly output?: string | undefined;
  readonly warnings: readonly string[];
}

export type Reply = Outcome | { readonly failure: { kind: ErrorKind; message: string; hints: readonly string[] } };

export interface Steerable {
  readonly session: Session;
  readonly output: string | undefined;
  /** False where the command that started the run would not know what to do with another tracepoint's snapshots. */
  readonly takesMore: boolean;
}

async function obey({ session, takesMore }: Steerable, order: OrderFor): Promise<Pick<Outcome, "info" | "number">> {
  if (!session.traces(order.pid)) throw errors.noRun(String(order.pid));
  switch (order.verb) {
    case "status":
      return { info: session.status() };
    case "stop":
      return { info: await session.stop() };
    case "save":
      return { info: await session.save(order.path) };
    case "add":
      if (!takesMore) throw errors.fixedTracepoints();
      return { number: await session.add(order.tracepoint), info: session.status() };
    case "enable":
    case "disable":
      await session[order.verb](order.number);
      return { number: order.number, info: session.status() };
  }
}

async function replyTo(run: Steerable, order: OrderFor): Promise<Reply> {
  const { warnings } = run.session;
  // Those of a run in the background have nowhere else to be seen.
  const known = order.verb === "status" || order.verb === "stop" ? 0 : warnings.length;
  try {
    return { ...(await obey(run, order)), output: run.output, warnings: warnings.slice(known) };
  } catch (error) {
    const { message } = error as Error;
    const { kind, hints } = error instanceof TracepinError ? error : { kind: "refused" as const, hints: [] };
    return { failure: { kind, message, hints } };
  }
}

/** Listens until the run ends. */
export async function acceptOrders(run: Steerable): Promise<void> {
  const silent = new Set<Socket>();
  const serve = async (socket: Socket): Promise<void> => {
    silent.add(socket);
    const order = await receive<OrderFor>(socket).finally(() => silent.delete(socket));
    if (order) send(socket, await replyTo(run, order));
    socket.destroySoon();
  };
  const { pids, finished } = run.session;
  const servers = await Promise.all(
    pids.map((pid) => listenFor(pid, (socket) => void serve(socket).catch(() => socket.destroy()))),
  );
  const close = (): void => {
    for (const server of servers) server.close();
    for (const socket of silent) socket.destroy();
  };
  finished.then(close, close);
}
