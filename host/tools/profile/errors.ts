import { TracepinError } from "../../model/error.js";

export const errors = {
  cannotSample: (name: string) =>
    new TracepinError("refused", `this machine cannot sample ${name}`, [
      "`tracepin stat --list` shows the events that it has; without --event, samples go by time",
    ]),
  tooFrequent: (most: number) =>
    new TracepinError("usage", `--frequency must be between 1 and ${most}`, [
      "kernel.perf_event_max_sample_rate sets the most",
    ]),
  periodTooShort: (least: number) => new TracepinError("usage", `--period must be ${least} or more for this event`),
  eventAsTracepoint: ({ kind, message }: TracepinError, name: string) =>
    new TracepinError(kind, message, [`-e takes a tracepoint; to sample by that counter, write --event ${name}`]),
  badStackSize: () => new TracepinError("usage", "--stack-size must be between 8 and 64K"),
  badInterval: () => new TracepinError("usage", "--interval must be more than zero"),
  topOwnsStdout: () =>
    new TracepinError("usage", "--top prints on stdout, so the trace cannot go there too", ["name a file with -o"]),
  topInBackground: () => new TracepinError("usage", "--top needs the terminal, and so cannot run with --background"),
  needsTop: (flag: string) =>
    new TracepinError("usage", `${flag} applies to --top`, ["`tracepin report --json FILE` prints a profile as JSON"]),
};
