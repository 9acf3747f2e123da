// `qXfer`, by which GDB reads an object of any size, a part at a time.

import { errors, Malformed } from "../errors.js";
import { numberIn, partsOf } from "../format/hex.js";
import { PACKET_SIZE } from "./packets.js";
import type { Handler } from "./target.js";

const ESCAPE_BIT = 0x20;
/** Each may take two once it is escaped, and a letter comes first. */
const MOST_BYTES_A_PART = PACKET_SIZE / 2 - 1;

const escaped = (special: string): string => `}${String.fromCharCode(special.charCodeAt(0) ^ ESCAPE_BIT)}`;

/** `m` says that more follows, and `l` that this is the last. */
function partOf(object: Buffer, offset: number, length: number): string {
  if (length === 0) throw new Malformed("expected a length");
  const end = offset + Math.min(length, MOST_BYTES_A_PART);
  const bytes = object.subarray(offset, end).toString("latin1");
  return (end < object.length ? "m" : "l") + bytes.replace(/[#$}*]/g, escaped);
}

/** The handler for `qXfer:OBJECT`, which takes `read:ANNEX:OFFSET,LENGTH`. */
export function transferring(contents: () => string | Buffer): Handler {
  return (rest) => {
    const [verb, , range] = partsOf(rest, ":", 3);
    if (verb !== "read") throw errors.readOnly();
    const [offset, length] = partsOf(range!, ",", 2).map((part) => numberIn(part));
    return partOf(Buffer.from(contents()), offset!, length!);
  };
}
