// What a profile asks of the kernel, as far as this user and this machine allow it.

import { onMachine } from "../../command/machine.js";
import { WORD } from "../../model/record-layout.js";
import { NS_A_SECOND } from "../../model/time.js";
import { errors as perfErrors } from "../../system/perf/errors.js";
import { isClock, isKernelOnly, parseEvent, type PerfEvent } from "../../system/perf/events.js";
import { permittedForm } from "../../system/perf/open.js";
import { readSetting } from "../../system/proc.js";
import { errors } from "./errors.js";

export interface ProfileOptions {
  readonly event?: string | undefined;
  /** Samples a second, of each thread that is running. */
  readonly frequency?: number | undefined;
  /** Events between two samples. */
  readonly period?: number | undefined;
  /** How much of a thread's stack each sample copies. */
  readonly stackSize?: number | undefined;
  readonly waits?: boolean | undefined;
}

export interface SamplingPlan {
  readonly event: PerfEvent;
  /** The kernel varies the period to keep to a frequency. */
  readonly pace: { readonly period: number } | { readonly frequency: number };
  readonly stackSize: number;
  readonly recordsWaits: boolean;
  readonly recordsProcessor?: boolean;
  /** The event that gives a stack at each context switch, where it may be had. */
  readonly switches: PerfEvent | undefined;
  /** Kernel mode was wanted, and is forbidden. */
  readonly isKernelHidden: boolean;
}

/** Not a round number, so that it keeps no step with a program's timers. */
const FREQUENCY = 999;
const STACK_SIZE = 32 << 10;
/** A record's size has 16 bits. */
const STACK_SIZE_LIMIT = 64 << 10;
/** The kernel fires a clock no more often, whatever it is asked. */
const SHORTEST_CLOCK_PERIOD = 10_000;

function paceOf(event: PerfEvent, { frequency, period }: ProfileOptions): SamplingPlan["pace"] {
  const allowed = Number(readSetting("/proc/sys/kernel/perf_event_max_sample_rate"));
  const most = Math.min(allowed, NS_A_SECOND / SHORTEST_CLOCK_PERIOD);
  if (period !== undefined) {
    const least = isClock(event) ? Math.ceil(NS_A_SECOND / most) : 1;
    if (period < least || !Number.isSafeInteger(period)) throw errors.periodTooShort(least);
    return { period };
  }
  frequency ??= Math.min(FREQUENCY, most);
  if (frequency < 1 || frequency > most) throw errors.tooFrequent(most);
  return isClock(event) ? { period: Math.round(NS_A_SECOND / frequency) } : { frequency };
}

/** Asks this machine's kernel. */
export function planSamplingHere(options: ProfileOptions): SamplingPlan {
  const { stackSize = STACK_SIZE, waits = true } = options;
  if (stackSize < WORD || stackSize > STACK_SIZE_LIMIT) throw errors.badStackSize();
  const wanted = parseEvent(options.event ?? "cpu-clock");
  const event = permittedForm(wanted, { sample_period: NS_A_SECOND });
  if (!event) throw errors.cannotSample(wanted.name);
  if (event.mode === "user" && isKernelOnly(event)) throw perfErrors.noKernelMode(wanted.name);
  const switches = waits ? permittedForm(parseEvent("context-switches")) : undefined;
  return {
    event,
    pace: paceOf(event, options),
    stackSize: Math.min(stackSize - (stackSize % WORD), STACK_SIZE_LIMIT - WORD),
    recordsWaits: waits,
    switches: switches?.mode === "user" ? undefined : switches,
    isKernelHidden: event.mode !== wanted.mode,
  };
}

export const planSampling = onMachine("planSampling", planSamplingHere);
