// All that the code for a plan depends on besides that plan, sorted by whether code can be fitted to another value of it.

import { COUNTERS } from "../../generated/layout.js";
import { RUNTIME_SYMBOLS } from "../../generated/runtime-symbols.js";
import { advance, liveAddress, type LiveAddress } from "../../model/address.js";
import type { CallRules, RuntimeSymbol, ThreadScratch } from "../../model/plan.js";
import { PRESENT_STACK, type Surroundings, ThreadStack, TICK_RATE_SCALE } from "../../x86/index.js";
import type { BufferLayout } from "../buffer/shared-buffer.js";

/** Plain data. Code that was generated for one serves no other. */
export interface CodeSettings {
  /** The number of the plan's first probe. */
  readonly firstProbe: number;
  readonly layout: BufferLayout;
  readonly tidOffset: number;
  readonly scratch: ThreadScratch | undefined;
  readonly followsForks: boolean;
  readonly cpuFlags: ReadonlySet<string>;
  readonly within: (CallRules & { readonly tracepointCount: number }) | undefined;
}

/** A word that differs from run to run, and that code holds only whole, with a constant added. */
export type Base =
  "runtime" | "buffer" | "tick rate" | "origin ticks" | "origin time" | `call table ${number}` | `ticks in ${bigint}`;

/** What the run gives a number when it is first named. That of a state variable is its offset in the buffer. */
export type Numbering = "slot" | "state variable";

/** What is asked of the run while code is generated. */
export interface CodeInputs {
  baseOf(base: Base): bigint;
  numberOf(numbering: Numbering, name: string): number;
}

export function surroundingsOf(settings: CodeSettings, inputs: CodeInputs): Surroundings {
  const { layout, scratch, within, tidOffset, followsForks, cpuFlags } = settings;
  const [runtime, buffer] = [liveAddress(inputs.baseOf("runtime")), liveAddress(inputs.baseOf("buffer"))];
  const addressOf = (symbol: RuntimeSymbol): LiveAddress => advance(runtime, RUNTIME_SYMBOLS[symbol]);
  return {
    ...{ addressOf, tidOffset, followsForks, cpuFlags },
    hitStack: scratch ? new ThreadStack(scratch, addressOf("stack_cache"), addressOf("find_hit_stack")) : PRESENT_STACK,
    control: buffer,
    countersOf: (tracepoint) => advance(buffer, layout.counters + tracepoint * COUNTERS.size),
    stateVariable: (name) => advance(buffer, inputs.numberOf("state variable", name)),
    slotOf: (name) => inputs.numberOf("slot", name),
    callTable: (size) => liveAddress(inputs.baseOf(`call table ${size}`)),
    tables: advance(buffer, layout.tables),
    nanosecondsATick: () => Number(inputs.baseOf("tick rate")) / TICK_RATE_SCALE,
    ticksIn: (nanoseconds) => inputs.baseOf(`ticks in ${nanoseconds}`),
    clockOrigin: { ticks: inputs.baseOf("origin ticks"), nanoseconds: inputs.baseOf("origin time") },
    within: within && {
      ...within,
      writers: advance(buffer, layout.writers),
      speculations: advance(buffer, layout.speculations!),
      defersSignals: scratch !== undefined,
    },
  };
}
