// A Go call keeps no register. Yet DWARF may go on placing a variable in one until it has been loaded again.

import iced = require("iced-x86");
import { once } from "../../model/memo.js";
import { OP } from "../dwarf/constants.js";
import type { Locations } from "../dwarf/locations.js";
import { instructionsIn } from "../instructions.js";
import type { Module } from "../module.js";
import { accessesOf } from "../scope/incoming-registers.js";

/** These never return, or are written to keep the registers. */
const HARMLESS_CALLEE = /^runtime\.(gcWriteBarrier|duff|morestack|(go)?[pP]anic|throw$|fatal$)/;

/** What has become of the registers at one instruction, since the call from which control falls through to it. */
export class LostRegisters {
  constructor(
    private readonly module: Module,
    private readonly address: number,
  ) {}

  /** Whether a variable is said to be in a register that it was in before that call, and that nothing has set since. */
  affect(locations: Locations): boolean {
    const registersAt = (address: number): number[] =>
      locations.at({ address, view: 0 })?.operations.flatMap((it) => (it.code === OP.regx ? [it.number] : [])) ?? [];
    const now = registersAt(this.address);
    const call = now.length > 0 ? this.#lastCall() : undefined;
    return call !== undefined && registersAt(call.start).some((it) => now.includes(it) && !call.setSince.has(it));
  }

  readonly #lastCall = once((): { start: number; setSince: Set<number> } | undefined => {
    const { FlowControl } = iced;
    const { file } = this.module;
    const functions = this.module.goFunctions();
    const end = this.address;
    let start: number | undefined;
    for (const it of instructionsIn(file, { start: functions.at(end)?.start ?? end, end })) {
      const flow = it.flowControl;
      if (flow === FlowControl.Next || flow === FlowControl.ConditionalBranch) continue;
      const callee = flow === FlowControl.Call ? functions.at(Number(it.nearBranchTarget))?.name : undefined;
      const isCall = flow === FlowControl.Call || flow === FlowControl.IndirectCall;
      start = isCall && !HARMLESS_CALLEE.test(callee ?? "") ? Number(it.ip) : undefined;
    }
    if (start === undefined) return undefined;
    const setSince = new Set<number>();
    for (const step of instructionsIn(file, { start, end })) accessesOf(step).written.forEach((it) => setSince.add(it));
    return { start, setSince };
  });
}
