// Numbers and text as GDB's packets and trace files spell them.

/** A packet, or a line of a trace file, that makes no sense. */
export class Malformed extends Error {}

export const hexOf = (value: bigint | number): string => BigInt.asUintN(64, BigInt(value)).toString(16);
export const hexOfText = (text: string): string => Buffer.from(text).toString("hex");

export function wordIn(digits: string | undefined): bigint {
  if (!/^0*[\da-f]{1,16}$/i.test(digits ?? "")) throw new Malformed("expected a number");
  return BigInt(`0x${digits}`);
}

/** GDB writes -1 with a sign, or in two's complement of 32 or 64 bits. */
export const isMinusOne = (digits: string): boolean => /^(-1|f{8}|f{16})$/i.test(digits);

export function numberIn(digits: string | undefined, most = Number.MAX_SAFE_INTEGER): number {
  const word = wordIn(digits);
  if (word > most) throw new Malformed(`expected a number up to ${most}`);
  return Number(word);
}

export function bytesIn(digits: string | undefined): Buffer {
  if (digits === undefined || digits.length % 2 !== 0 || /[^\da-f]/i.test(digits))
    throw new Malformed("expected bytes in hexadecimal");
  return Buffer.from(digits, "hex");
}

export const textIn = (digits: string | undefined): string => bytesIn(digits).toString();

export function partsOf(text: string, separator: string, count: number): string[] {
  const parts = text.split(separator);
  if (parts.length !== count) throw new Malformed(`expected ${count} parts`);
  return parts;
}
