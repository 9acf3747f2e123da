/** An address as the ELF file states it, and as `nm` prints it. */
export type FileAddress = bigint & { readonly space: "file" };
/** An address in the running process. */
export type LiveAddress = bigint & { readonly space: "live" };

/** From `start` up to, and not including, `end`. */
export interface Range<Address extends bigint> {
  readonly start: Address;
  readonly end: Address;
}

export const PAGE_SIZE = 4096;

export function fileAddress(value: bigint | number): FileAddress {
  return BigInt(value) as FileAddress;
}

export function liveAddress(value: bigint | number): LiveAddress {
  return BigInt(value) as LiveAddress;
}

export function toFile(address: LiveAddress, bias: bigint): FileAddress {
  return fileAddress(address - bias);
}

export function advance<Address extends bigint>(address: Address, bytes: bigint | number): Address {
  return (address + BigInt(bytes)) as Address;
}

export function contains<Address extends bigint>(range: Range<Address>, address: Address): boolean {
  return range.start <= address && address < range.end;
}

export function roundUp(size: number, unit: number): number {
  return Math.ceil(size / unit) * unit;
}

export function hex(value: bigint | number): string {
  return `0x${value.toString(16)}`;
}
