import { closeSync, openSync, readSync } from "node:fs";

/** Undefined where the file has more than `most` bytes. A pipe has no size to ask for, so this reads up to the limit. */
export function readAtMost(path: string, most: number): Buffer | undefined {
  const bytes = Buffer.allocUnsafe(most + 1);
  const descriptor = openSync(path, "r");
  let size = 0;
  try {
    for (let got = 1; got > 0; size += got) got = readSync(descriptor, bytes, size, bytes.length - size, null);
  } finally {
    closeSync(descriptor);
  }
  return size > most ? undefined : bytes.subarray(0, size);
}
