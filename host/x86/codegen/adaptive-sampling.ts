// For --max-overhead: the code by which a hit goes by unexamined, or is timed. native/runtime/adaptive_sampling.c decides which.

import { COUNTDOWN, WRITER } from "../../generated/layout.js";
import { Label } from "./assembler.js";
import { type Argument, type HitFrame, WRITER_REGISTER } from "./hit-frame.js";
import { at } from "./operands.js";

export interface Throttle {
  /** Where the writer's `struct countdown` is, from the writer. */
  readonly countdown: number;
  /** A `struct throttle`. */
  readonly bytes: Uint8Array;
}

export function emitPassing(frame: HitFrame, { countdown }: Throttle, passed: Label): void {
  const { code } = frame;
  const examined = new Label();
  code.sub(at(WRITER_REGISTER, countdown + COUNTDOWN.left, 32), 1);
  code.jumpIf("s", examined);
  code.cmp(at(WRITER_REGISTER, countdown + COUNTDOWN.is_stale, 32), 0);
  code.jumpIf("e", passed);
  code.bind(examined);
  frame.stamp(at(WRITER_REGISTER, WRITER.hit_began));
}

export function emitThrottling(frame: HitFrame, { bytes }: Throttle, probe: Argument): void {
  const { code } = frame;
  const throttle = code.defer(() => code.data(bytes));
  frame.call("throttle_hits", WRITER_REGISTER, () => code.addressInRax(throttle), probe);
}
