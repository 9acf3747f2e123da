// For --max-overhead: the code by which a hit goes by unexamined, or is timed. native/runtime/pacing.c decides which.

import { COUNTDOWN, WRITER } from "../../generated/layout.js";
import { Label } from "./assembler.js";
import { type Argument, type HitFrame, WRITER_REGISTER } from "./hit-frame.js";
import { at } from "./operands.js";

export interface Pace {
  /** Where the writer's `struct countdown` is, from the writer. */
  readonly countdown: number;
  /** A `struct pace`. */
  readonly bytes: Uint8Array;
}

export function emitPassing(frame: HitFrame, { countdown }: Pace, passed: Label): void {
  const { code } = frame;
  const examined = new Label();
  code.sub(at(WRITER_REGISTER, countdown + COUNTDOWN.left, 32), 1);
  code.jumpIf("s", examined);
  code.cmp(at(WRITER_REGISTER, countdown + COUNTDOWN.is_stale, 32), 0);
  code.jumpIf("e", passed);
  code.bind(examined);
  frame.stamp(at(WRITER_REGISTER, WRITER.hit_began));
}

export function emitPacing(frame: HitFrame, { bytes }: Pace, probe: Argument): void {
  const { code } = frame;
  const pace = code.defer(() => code.data(bytes));
  frame.call("pace_hits", WRITER_REGISTER, () => code.addressInRax(pace), probe);
}
