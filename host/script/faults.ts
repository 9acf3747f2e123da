// What can go wrong while a script runs. errors.ts has what is found before that.

import { hex } from "../model/address.js";
import type { Position } from "./syntax.js";

/** Stops one clause at one hit. The run goes on. */
export class Fault extends Error {
  /** The statement that it stopped. */
  at: Position | undefined;

  constructor(
    message: string,
    /** DTrace's number for the kind of fault, which ERROR has as `arg4`. */
    readonly code = FAULT_CODES.DTRACEFLT_UNKNOWN,
    readonly address = 0n,
  ) {
    super(message);
  }
}

export const FAULT_CODES = { DTRACEFLT_UNKNOWN: 0, DTRACEFLT_BADADDR: 1, DTRACEFLT_DIVZERO: 4, DTRACEFLT_NOSCRATCH: 5 };

const atAddress = (address: bigint, message: string): Fault =>
  new Fault(message, FAULT_CODES.DTRACEFLT_BADADDR, address);

export const faults = {
  divideByZero: () => new Fault("division by zero", FAULT_CODES.DTRACEFLT_DIVZERO),
  badAddress: (address: bigint) => atAddress(address, `invalid address (${hex(address)})`),
  notRead: (address: bigint) => atAddress(address, `the memory at ${hex(address)} was not read when the probe fired`),
  outsideProgram: (address: bigint) =>
    atAddress(address, `invalid address (${hex(address)}): this probe does not fire in the program`),
  notScratch: (address: bigint) => atAddress(address, `invalid address (${hex(address)}): only a copy can be written`),
  noScratch: (limit: number) => new Fault(`out of scratch space (${limit} bytes)`, FAULT_CODES.DTRACEFLT_NOSCRATCH),
  badSize: (size: number) => new Fault(`invalid size (${size})`),
  badBase: (base: bigint) => new Fault(`invalid base (${base})`),
  tooWide: (limit: number) => new Fault(`a width may be ${limit} at most`),
  gone: (pid: number) => new Fault(`process ${pid} ended before it could be asked about`),
  otherValue: () => new Fault("the program had another value for a variable of the script"),
  missing: (name: string, why: string, unreadableAt?: bigint) =>
    unreadableAt === undefined
      ? new Fault(`\`${name}\` is missing: ${why}`)
      : atAddress(unreadableAt, `invalid address (${hex(unreadableAt)}) in \`${name}\``),
  notAnInteger: (found: string) => new Fault(`an integer is needed, and this is ${found}`),
  notAString: () => new Fault("a string is needed, and this is a number"),
};
