// Finds the descriptors of restartable sequences. The kernel learns of one only from a pointer that the thread stores,
// so no table lists them: `__rseq_cs` is a convention, and a stripped file has lost even that name.

import type { CriticalSection, Segment } from "../../model/code-image.js";
import { covers, type Span } from "../span.js";
import type { DynamicSection } from "./dynamic.js";
import type { ElfFile } from "./elf-file.js";

/** struct rseq_cs: its size, which is its alignment too, and the offsets of its fields. */
const DESCRIPTOR = { size: 32, version: 0, flags: 4, start: 8, length: 16, abort: 24 } as const;
const KNOWN_FLAGS = 0b111;
/** librseq and tcmalloc use the first. Early copies of the kernel's selftests use the second. */
const SECTION_NAMES = ["__rseq_cs", "__rseq_table"];
/** The word that glibc, librseq and tcmalloc register, and that the kernel then demands before each abort handler. */
const USUAL_SIGNATURE = Buffer.from(Uint32Array.of(0x53053053).buffer);

/** `mov r10d, imm32`, by which glibc passes the signature to the kernel. No abort handler follows that. */
const LOAD_R10 = Buffer.of(0x41, 0xba);

const bufferOf = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);

/** The addresses that follow the usual signature. Few modules have any, and the rest need no search of their data. */
function signedAddresses(segments: readonly Segment[]): Set<number> {
  const signed = new Set<number>();
  for (const { address, bytes } of segments.filter(({ executable }) => executable)) {
    const text = bufferOf(bytes);
    for (let at = 0; (at = text.indexOf(USUAL_SIGNATURE, at)) >= 0; at++) {
      const isArgument = LOAD_R10.equals(text.subarray(at - LOAD_R10.length, at));
      if (!isArgument) signed.add(Number(address) + at + USUAL_SIGNATURE.length);
    }
  }
  return signed;
}

/** What has the shape of a descriptor, going by the fields that need no relocation. */
function* candidatesIn(segment: Segment, within: Span): Generator<{ descriptor: number; length: number }> {
  const base = Number(segment.address);
  const data = new DataView(segment.bytes.buffer, segment.bytes.byteOffset, segment.bytes.length);
  const first = Math.ceil(Math.max(base, within.start) / DESCRIPTOR.size) * DESCRIPTOR.size - base;
  const last = Math.min(data.byteLength, within.end - base) - DESCRIPTOR.size;
  for (let at = first; at <= last; at += DESCRIPTOR.size) {
    if (data.getUint32(at + DESCRIPTOR.version, true) !== 0) continue;
    const length = data.getUint32(at + DESCRIPTOR.length, true);
    if (length > 0 && data.getUint32(at + DESCRIPTOR.flags, true) <= KNOWN_FLAGS)
      yield { descriptor: base + at, length };
  }
}

/** A descriptor counts if it lies in a section that is named for them, or if its abort handler is signed as usual. */
export function readCriticalSections(
  file: ElfFile,
  segments: readonly Segment[],
  dynamic: () => DynamicSection,
): CriticalSection[] {
  const named = file.sections().filter(({ name }) => SECTION_NAMES.includes(name));
  const signed = signedAddresses(segments);
  const searched: readonly Span[] = signed.size > 0 ? [{ start: 0, end: Infinity }] : named;
  const candidates = searched.flatMap((span) =>
    segments.flatMap((segment) => Array.from(candidatesIn(segment, span), (it) => ({ ...it, segment }))),
  );
  if (candidates.length === 0) return [];

  const fields = candidates.flatMap(({ descriptor }) => [descriptor + DESCRIPTOR.start, descriptor + DESCRIPTOR.abort]);
  const relocated = dynamic().pointersAt(new Set(fields));
  return candidates.flatMap(({ descriptor, length, segment }) => {
    const pointerAt = (address: number): number =>
      relocated.get(address) ??
      dynamic().unbiased(Number(bufferOf(segment.bytes).readBigUInt64LE(address - Number(segment.address))));
    const abort = pointerAt(descriptor + DESCRIPTOR.abort);
    if (!signed.has(abort) && !named.some((section) => covers(section, descriptor))) return [];
    const start = pointerAt(descriptor + DESCRIPTOR.start);
    const section = { descriptor, start, end: start + length, abort };
    return [start, section.end - 1, abort].every((it) => file.isCode(it)) && !covers(section, abort) ? section : [];
  });
}
