import type { TracepointLocation } from "../../model/location.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import { resolveCalls } from "./async-calls.js";
import { withCallKeys } from "./inlined-returns.js";
import { libraryCallSites } from "./library-calls.js";
import { resolveReturns } from "./returns.js";
import { fatalSites } from "./signalled.js";
import { symbolSites } from "./symbols.js";
import { systemCallSites } from "./system-calls.js";
import { TailCalls } from "./tail-calls.js";
import { throwSites } from "./throws/index.js";
import { usdtSites } from "./usdt.js";
import { watchSite } from "./watch.js";

/** Never empty: a location that matches nothing is an error. */
export function resolveSites(
  program: Program,
  location: TracepointLocation,
  among?: readonly ObjectFile[],
  warn: (warning: string) => void = () => undefined,
  followsTailCalls = true,
): Site[] {
  const tailCalls = new TailCalls(program.image, followsTailCalls ? (among ?? program.modules) : []);
  switch (location.kind) {
    case "usdt":
      return usdtSites(program, program.modulesMatching(location.module, among), location);
    case "syscall":
      return systemCallSites(program, among ?? program.modules, location.name, location.returns ?? false);
    case "plt":
      return libraryCallSites(program, among ?? program.modules, location, tailCalls);
    case "watch":
      return [watchSite(program, location.target)];
    case "signal":
      return fatalSites(program);
    case "throw":
      return throwSites(program, among ?? program.modules, location.type);
    case "symbols":
      return symbolSites(program, among ?? program.modules, location);
    case "function":
      return location.returns
        ? resolveReturns(program, location, among, tailCalls, warn)
        : withCallKeys(resolveCalls(program, location, among, warn));
    default:
      return program.resolve(location, among);
  }
}
