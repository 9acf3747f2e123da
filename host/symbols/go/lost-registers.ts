// A Go call keeps no register. Yet DWARF may go on placing a variable in one until it has been loaded again.

import { once } from "../../model/memo.js";
import { instructionsIn, registersWrittenIn } from "../../x86/index.js";
import { OP } from "../dwarf/constants.js";
import type { Locations } from "../dwarf/locations.js";
import type { ObjectFile } from "../object-file.js";

/** These never return, or are written to keep the registers. */
const HARMLESS_CALLEE = /^runtime\.(gcWriteBarrier|duff|morestack|(go)?[pP]anic|throw$|fatal$)/;

/** What has become of the registers at one instruction, since the call from which control falls through to it. */
export class LostRegisters {
  constructor(
    private readonly module: ObjectFile,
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
    const { file } = this.module;
    const functions = this.module.goFunctions();
    const end = this.address;
    const before = instructionsIn(file, { start: functions.at(end)?.start ?? end, end });
    const last = before.findLast(({ flow }) => flow !== "next" && flow !== "branch");
    if (last?.flow !== "call" && last?.flow !== "system-call") return undefined;
    if (last.target !== undefined && HARMLESS_CALLEE.test(functions.at(last.target)?.name ?? "")) return undefined;
    return { start: last.address, setSince: registersWrittenIn(file, { start: last.address, end }) };
  });
}
