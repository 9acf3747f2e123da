import { TracepinError, usage } from "../../model/error.js";
import { errors as tracerErrors } from "../../tracer/errors.js";

export const errors = {
  ...tracerErrors,
  noEvents: () => usage("-e names no event", "`tracepin stat --list` shows them"),
  neverInUserMode: (name: string) => usage(`${name} would always be 0: it happens only in the kernel`, "leave out :u"),
  twoRegions: () => usage("--within cannot be combined with --from or --to"),
  noFrom: () => usage("--to needs --from", "to count from the start, write: --from main"),
  badBoundary: (flag: string) =>
    usage(`${flag} takes a location, and perhaps a condition`, `as in: ${flag} 'orders.c:42 if count > 100'`),
  regionInGo: () =>
    new TracepinError("location", "counts follow threads, and Go moves its goroutines between them", [
      "count the whole process, or use `tracepin profile`",
    ]),
  onlyInlined: (name: string) =>
    new TracepinError("location", `\`${name}\` is inlined wherever it is used, and only real calls are counted`, [
      "count between two lines, with --from and --to",
    ]),
};
