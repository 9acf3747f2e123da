// Rewrites `.debug_frame`, which is not loaded, in the form of `.eh_frame`, which the runtime reads. The two have the
// same instructions, and differ in their headers. The format is in DWARF 5, section 6.4.1.

import type { CopiedFrames } from "../../model/plan.js";
import { HALF_WORD } from "../../model/record-layout.js";
import type { ByteReader } from "../byte-reader.js";
import type { Span } from "../span.js";

const EH_FRAME = { commonId: 0, version: 1 } as const;
/** From this version on, a common entry states the sizes of an address and of a segment selector. */
const VERSION_WITH_SIZES = 4;

/** What follows the id. Undefined where an augmentation makes the rest unknown. */
function commonFields(body: ByteReader): Buffer | undefined {
  const [version, augmentation] = [body.u8(), body.string()];
  if (augmentation !== "") return undefined;
  if (version >= VERSION_WITH_SIZES) body.skip(2);
  return Buffer.concat([Buffer.of(EH_FRAME.version, 0), body.bytes.subarray(body.position)]);
}

export function copyDebugFrames(section: ByteReader, isWanted: (code: Span) => boolean): CopiedFrames {
  const pieces: Buffer[] = [];
  let size = 0;
  const append = (id: number, fields: Buffer): number => {
    const header = Buffer.from(Uint32Array.of(HALF_WORD + fields.length, id).buffer);
    pieces.push(header, fields);
    size += header.length + fields.length;
    return size - header.length - fields.length;
  };
  const commons = new Map<number, number | undefined>();
  const copyCommon = (offset: number): void => {
    const { body, offsetSize } = section.at(offset).record();
    body.skip(offsetSize);
    const fields = commonFields(body);
    commons.set(offset, fields && append(EH_FRAME.commonId, fields));
  };
  const functions: (Span & { offset: number })[] = [];
  while (!section.atEnd) {
    const { body, offsetSize } = section.record();
    // A common entry has all ones in the place of the link to one.
    if (body.atEnd || body.at(body.position).signed(offsetSize) === -1) continue;
    const link = body.unsigned(offsetSize);
    const fields = body.bytes.subarray(body.position);
    const start = body.u64();
    const end = start + body.u64();
    if (!isWanted({ start, end })) continue;
    if (!commons.has(link)) copyCommon(link);
    const common = commons.get(link);
    if (common !== undefined) functions.push({ start, end, offset: append(size + HALF_WORD - common, fields) });
  }
  return { bytes: Buffer.concat(pieces), functions };
}
