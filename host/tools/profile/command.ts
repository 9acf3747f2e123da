import { countMissing, STOP_WORDS, summarize } from "../../command/run-words.js";
import { type RunFlags, runSession, traceDestination } from "../../command/running.js";
import { say } from "../../command/streams.js";
import { TracepinError } from "../../model/error.js";
import { NS_A_SECOND } from "../../model/time.js";
import { count } from "../../model/words.js";
import { UnknownFunctionError } from "../../symbols/errors.js";
import { whyNoKernelMode } from "../../system/perf/errors.js";
import { isClock, NAMED_EVENTS } from "../../system/perf/events.js";
import type { TraceInfo } from "../../trace/info.js";
import type { Session } from "../../tracer/session.js";
import { errors } from "./errors.js";
import { PARKING_TRACEPOINT } from "./goroutine-waits.js";
import { planSampling, type ProfileOptions, type SamplingPlan } from "./plan.js";
import { samplingBy } from "./sampler.js";
import type { TopFlags } from "./top.js";

type Flags = RunFlags & ProfileOptions & TopFlags & { readonly top?: boolean; readonly goroutines?: boolean };

function describePlan({ event, pace, recordsWaits }: SamplingPlan): string {
  const rate =
    "period" in pace && !isClock(event)
      ? `every ${pace.period}`
      : `at ${"period" in pace ? Number((NS_A_SECOND / pace.period).toPrecision(4)) : pace.frequency} Hz`;
  return `samples of ${event.name} ${rate}${recordsWaits ? ", and waits" : ""}`;
}

function tellWhatIsHidden({ isKernelHidden, recordsWaits }: SamplingPlan): void {
  if (!isKernelHidden) return;
  say(`tracepin: warning: only user mode is sampled: ${whyNoKernelMode()}`, [
    `user stacks${recordsWaits ? " and waits" : ""} still work${recordsWaits ? ", but short waits lack their stacks" : ""}`,
    "for the rest, run tracepin as root, or set `sysctl kernel.perf_event_paranoid=1`",
  ]);
}

/** The last tracepoints are those of the profile. */
function summarizeProfile(info: TraceInfo, { recordsWaits }: SamplingPlan, { output, onFull }: Flags): void {
  const where = output === "-" ? undefined : output;
  const own = recordsWaits ? 2 : 1;
  const [samples, waits] = info.tracepoints.slice(-own);
  const amounts = [count(samples!.frames, "sample"), ...(waits ? [count(waits.frames, "wait")] : [])].join(" and ");
  if (info.tracepoints.length > own) {
    summarize(info, { output: where, onFull });
    return say(`among them are ${amounts}`);
  }
  say(
    `recorded ${amounts}${where ? ` in ${where}` : ""}, ${countMissing(info)}: ${STOP_WORDS[info.stop]}`,
    info.lost > 0 ? ["tracepin fell behind: try a lower --frequency or --stack-size, or a larger --buffer-size"] : [],
  );
}

/** perf takes its counter with -e. */
function withEventHint(error: unknown, { tracepoint = [] }: Flags): unknown {
  const cause = error instanceof TracepinError && (error.cause ?? error);
  if (!(cause instanceof UnknownFunctionError)) return error;
  const event = NAMED_EVENTS.find(({ name }) => tracepoint.includes(name) && cause.functionName === name);
  return event ? errors.eventAsTracepoint(cause, event.name) : error;
}

export async function run(command: readonly string[], given: Flags): Promise<void> {
  const { top = false, json, interval } = given;
  if (!top && (json ?? interval) !== undefined) throw errors.needsTop(json ? "--json" : "--interval");
  if (interval === 0) throw errors.badInterval();
  if (top && given.output === "-") throw errors.topOwnsStdout();
  if (top && given.background) throw errors.topInBackground();
  const parking = given.goroutines && { tracepoint: [...(given.tracepoint ?? []), PARKING_TRACEPOINT] };
  const flags = { ...given, ...parking, output: given.output ?? (top ? undefined : "trace.tpin") };
  const plan = planSampling({ ...flags, waits: flags.waits && flags.output !== undefined });
  const showTop = top ? (await import("./top.js")).showTop : undefined;
  const hasTracepoints = (flags.tracepoint ?? flags.command ?? flags.within) !== undefined;
  await runSession({
    command,
    flags,
    output: traceDestination(flags.output),
    ownsStdout: flags.output === "-" || json === true,
    options: { sampling: samplingBy(plan) },
    consume: showTop && ((session: Session): Promise<void> => showTop(session, flags)),
    subject: (usual) => {
      tellWhatIsHidden(plan);
      return describePlan(plan) + (hasTracepoints ? `; ${usual}` : "");
    },
    summarize: (info) => summarizeProfile(info, plan, flags),
  }).catch((error: unknown) => {
    throw withEventHint(error, flags);
  });
}
