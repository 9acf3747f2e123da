import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import type { Site } from "../debuginfo/site.js";
import { TracepinError } from "../model/error.js";
import type { TracepointLocation } from "../model/location.js";
import { resolveReturns } from "./returns.js";

/** Never empty: a location that matches nothing is an error. */
export function resolveSites(
  program: Program,
  location: TracepointLocation,
  among?: readonly Module[],
  warn: (warning: string) => void = () => undefined,
): Site[] {
  switch (location.kind) {
    case "usdt":
    case "syscall":
    case "plt":
    case "watch":
    case "signal":
      throw new TracepinError("location", `\`${location.kind}:\` is not supported in this release`);
    case "function":
      return location.returns ? resolveReturns(program, location, among, warn) : program.resolve(location, among);
    default:
      return program.resolve(location, among);
  }
}
