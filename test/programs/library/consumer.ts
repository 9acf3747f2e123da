// Uses every export of the installed package, on examples/shop.c.

import { attach, launch, openTrace, TracepinError } from "tracepin";
import type * as types from "tracepin";

const options: types.LaunchOptions = {
  tracepoints: ["price_order collect order->id, $stack limit 2"],
  output: "shop.tpin",
  agent: false,
  kill: true,
  stdout: "stderr",
};
const idOf = ({ values }: types.Snapshot): types.SnapshotValue | undefined => values["order->id"];

const session: types.LaunchedSession = await launch([process.argv[2]!], options);
const live = [];
for await (const snapshot of session.snapshots()) live.push(idOf(snapshot));
const stop: types.StopReason = (await session.finished).stop;
await session.exitStatus();

const trace: types.Trace = openTrace("shop.tpin");
const selection: types.SnapshotSelection = { where: "order->id > 1" };
const saved = Array.from(trace.snapshots(selection), idOf);
trace.close();

const failure: types.Session | types.ErrorKind = await attach(4194305, options satisfies types.TraceOptions).catch(
  (error: unknown) => {
    if (error instanceof TracepinError) return error.kind;
    throw error;
  },
);
console.log(JSON.stringify({ live, saved, stop, failure }));

export function describe(info: types.TraceInfo, [innermost]: types.StackEntry[]): unknown[] {
  const tracepoint: types.TracepointInfo = info.tracepoints[0]!;
  const site: types.SiteInfo = tracepoint.sites[0]!;
  // @ts-expect-error The types are not `any`.
  const line: string = site.line;
  // @ts-expect-error What only the commands use is not offered.
  return [line, innermost?.function, options.specs];
}
