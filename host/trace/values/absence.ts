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
  searchFailed: "the container was too large to search at the hit, or could not be read",
  unknownVariant: "its tag matches no variant",
  redacted: "redacted",
  tooDeep: "containers are not followed this deep",
};

/** In place of something that a snapshot cannot give. */
export class Absence {
  constructor(
    readonly why: string,
    readonly unreadableAt?: bigint,
  ) {}
}

export const NOT_COLLECTED = new Absence(reasons.notCollected);
export const REDACTED = new Absence(reasons.redacted);
export const unreadableAt = (address: bigint): Absence => new Absence(reasons.unreadable(address), address);
