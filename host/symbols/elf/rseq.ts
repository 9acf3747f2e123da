// Finds the descriptors of restartable sequences. The kernel learns of one only from a pointer that the thread stores,
// so no table lists them: `__rseq_cs` is a convention, and a stripped file has lost even that name.

import { SYSCALL } from "../../generated/layout.js";
import type { RangeColumns, RestartableSequences, Segment } from "../../model/code-image.js";
import { firstIndexWhere } from "../../model/search.js";
import { covers, type Span } from "../span.js";
import type { DynamicSection } from "./dynamic.js";
import type { ElfFile } from "./elf-file.js";

/** struct rseq_cs: its size, which is its alignment too, and the offsets of its fields. */
const DESCRIPTOR = { size: 32, version: 0, flags: 4, start: 8, length: 16, abort: 24 } as const;
const KNOWN_FLAGS = 0b111;
/** librseq and tcmalloc use the first. Early copies of the kernel's selftests use the second. */
const SECTION_NAMES = ["__rseq_cs", "__rseq_table"];
/** The word that glibc, librseq and tcmalloc register, and that the kernel then demands before each abort handler. */
const USUAL_SIGNATURE = 0x53053053;
/** Without a name or a signature to go by, a longer section is taken for other data. */
const LONGEST_UNMARKED = 4096;
/** `mov eax` and `mov edi`, which pass a call's number to the kernel and to syscall(2). */
const NUMBER_LOADS = [Buffer.of(0xb8), Buffer.of(0xbf)];
/** `mov r10d` and `mov r8d`, which pass the signature likewise. No abort handler follows those. */
const SIGNATURE_LOADS = [Buffer.of(0x41, 0xba), Buffer.of(0x41, 0xb8)];

const bufferOf = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);

/** How often the code has that word as the operand of one of `loads`, and the address after each other place that has it. */
function searchCode(
  segments: readonly Segment[],
  word: number,
  loads: readonly Buffer[],
): { loaded: number; others: number[] } {
  const wanted = Buffer.from(Uint32Array.of(word).buffer);
  const found = { loaded: 0, others: [] as number[] };
  for (const { address, bytes } of segments.filter(({ executable }) => executable)) {
    const text = bufferOf(bytes);
    for (let at = 0; (at = text.indexOf(wanted, at)) >= 0; at++) {
      if (loads.some((load) => load.equals(text.subarray(at - load.length, at)))) found.loaded++;
      else found.others.push(Number(address) + at + wanted.length);
    }
  }
  return found;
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
    const isShort = data.getUint32(at + DESCRIPTOR.length + Uint32Array.BYTES_PER_ELEMENT, true) === 0;
    if (length > 0 && isShort && data.getUint32(at + DESCRIPTOR.flags, true) <= KNOWN_FLAGS)
      yield { descriptor: base + at, length };
  }
}

/**
 * A descriptor counts if it lies in a section that is named for them, or if its abort handler is signed as usual. In a
 * module that may register a signature of its own, it is enough to point into the middle of a function.
 */
export function readSequences(
  file: ElfFile,
  segments: readonly Segment[],
  dynamic: () => DynamicSection,
  functions: () => RangeColumns,
): RestartableSequences {
  const named = file.sections().filter(({ name }) => SECTION_NAMES.includes(name));
  const signatures = searchCode(segments, USUAL_SIGNATURE, SIGNATURE_LOADS);
  const signed = new Set(signatures.others);
  const hasOwnSignature = searchCode(segments, SYSCALL.rseq, NUMBER_LOADS).loaded > signatures.loaded;
  // Few modules have either, and the rest need no search of their data.
  const searched: readonly Span[] = signed.size > 0 || hasOwnSignature ? [{ start: 0, end: Infinity }] : named;
  const candidates = searched.flatMap((span) =>
    segments.flatMap((segment) => Array.from(candidatesIn(segment, span), (it) => ({ ...it, segment }))),
  );

  const isWithinFunction = ({ start, end }: Span): boolean => {
    const { starts, ends } = functions();
    const index = firstIndexWhere(ends, (it) => it > start);
    return index < ends.length && starts[index]! < start && end <= ends[index]! && end - start <= LONGEST_UNMARKED;
  };
  const fields = candidates.flatMap(({ descriptor }) => [descriptor + DESCRIPTOR.start, descriptor + DESCRIPTOR.abort]);
  const relocated = fields.length > 0 ? dynamic().pointersAt(new Set(fields)) : undefined;
  const sections = candidates.flatMap(({ descriptor, length, segment }) => {
    const pointerAt = (address: number): number =>
      relocated!.get(address) ??
      dynamic().unbiased(Number(bufferOf(segment.bytes).readBigUInt64LE(address - Number(segment.address))));
    const [start, abort] = [pointerAt(descriptor + DESCRIPTOR.start), pointerAt(descriptor + DESCRIPTOR.abort)];
    const section = { descriptor, start, end: start + length, abort };
    const isMarked = signed.has(abort) || named.some((it) => covers(it, descriptor));
    if (!isMarked && !(hasOwnSignature && isWithinFunction(section))) return [];
    return [start, section.end - 1, abort].every((it) => file.isCode(it)) && !covers(section, abort) ? section : [];
  });
  for (const { abort } of sections) signed.delete(abort);
  return { sections, undescribed: [...signed] };
}
