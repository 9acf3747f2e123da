import { hex } from "../model/address.js";
import { Misuse } from "../expression/errors.js";

/** Why a value is missing. */
export const reasons = {
  notCollected: "not collected",
  unreadable: (address: bigint): string => `unreadable at ${hex(address)}`,
  beforeRun: "its value at the function's entry is not known: the call began before the run did",
  failedAtHit: "it could not be worked out at the hit",
  unknownVariant: "its tag matches no variant",
  tooDeep: "containers are not followed this deep",
};

export function unknownDollar(name: string): Misuse {
  return new Misuse(`\`$${name}\` is not built in, and was not collected here`);
}
