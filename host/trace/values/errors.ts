import { Misuse } from "../../compile/expression/errors.js";
import { hex } from "../../model/address.js";

/** Why a value is missing. */
export const reasons = {
  notCollected: "not collected",
  textNotCollected: (address: bigint): string => `text at ${hex(address)} not collected`,
  notKnown: "not known",
  stackAsOperand: "a stack can only be shown as it is",
  unreadable: (address: bigint): string => `unreadable at ${hex(address)}`,
  beforeRun: "its value at the function's entry was not seen, as when the call began before the run",
  failedAtHit: "it could not be worked out at the hit",
  unknownVariant: "its tag matches no variant",
  tooDeep: "containers are not followed this deep",
};

/** Why a name is unknown. */
export const advice = {
  selectFrame: "no trace frame is selected: `tfind start` selects the first",
  inCaller: "a caller's variables are not collected: `frame 0` selects the tracepoint's own",
  notMentioned: "a global or a type that the tracepoint did not mention was not collected",
};

export function unknownDollar(name: string): Misuse {
  return new Misuse(`\`$${name}\` is not built in, and was not collected here`);
}
