import { refused, TracepinError, usage } from "../../model/error.js";

export const errors = {
  cannotSample: (name: string) =>
    refused(
      `this machine cannot sample ${name}`,
      "`tracepin stat --list` shows the events that it has; without --event, samples go by time",
    ),
  tooFrequent: (most: number) =>
    usage(`--frequency must be between 1 and ${most}`, "kernel.perf_event_max_sample_rate sets the most"),
  periodTooShort: (least: number) => usage(`--period must be ${least} or more for this event`),
  eventAsTracepoint: ({ kind, message }: TracepinError, name: string) =>
    new TracepinError(kind, message, [`-e takes a tracepoint; to sample by that counter, write --event ${name}`]),
  badStackSize: () => usage("--stack-size must be between 8 and 64K"),
  badInterval: () => usage("--interval must be more than zero"),
  topOwnsStdout: () => usage("--top prints on stdout, so the trace cannot go there too", "name a file with -o"),
  topInBackground: () => usage("--top needs the terminal, and so cannot run with --background"),
  forCalls: (flag: string) => usage(`${flag} applies to calls, and this is a profile`, "use --min-percent, or --calls"),
  forProfiles: (flag: string) =>
    usage(`${flag} applies to the samples of a profile`, "`tracepin profile` records them"),
  noThread: (tid: number) => usage(`the profile has nothing of thread ${tid}`, "--threads lists those that it has"),
  comparedWithOther: () => usage("only one of the two traces is a profile", "--calls compares their tracepoints"),
  comparedByFunction: () => usage("profiles are compared only by function"),
  needsTop: (flag: string) =>
    usage(`${flag} applies to --top`, "`tracepin report --json FILE` prints a profile as JSON"),
};
