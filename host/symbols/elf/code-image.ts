import { fileAddress, type FileAddress, type Range } from "../../model/address.js";
import type { CodeImage, RestartableSequences, Segment } from "../../model/code-image.js";
import { once } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import { byStart, type Span } from "../span.js";
import type { DynamicSection } from "./dynamic.js";
import type { ElfFile } from "./elf-file.js";
import { readLandingPads, type UnwoundFunction } from "./exception-tables.js";
import { readSequences } from "./rseq.js";
import type { ElfSymbol } from "./symbols.js";

/** Spans that overlap become one, since control may flow from one into the other. */
function mergeOverlaps(spans: Span[]): Range<FileAddress>[] {
  const merged: Range<FileAddress>[] = [];
  spans.sort(byStart);
  for (let index = 0; index < spans.length;) {
    const { start } = spans[index]!;
    let { end } = spans[index++]!;
    while (index < spans.length && spans[index]!.start < end) end = Math.max(end, spans[index++]!.end);
    merged.push({ start: fileAddress(start), end: fileAddress(end) });
  }
  return merged;
}

export function codeImageOf(
  file: ElfFile,
  dynamic: () => DynamicSection,
  codeSymbols: () => readonly ElfSymbol[],
  unwound: () => readonly UnwoundFunction[],
  otherFunctions: () => readonly Span[],
  indexed: CodeImage["indexed"],
): CodeImage {
  // lld and mold give PLT stubs no unwind data.
  const stubs = (): Span[] => file.sections().filter((it) => it.end > it.start && file.isStub(it.start));
  const functions = once(() => {
    const sized = codeSymbols().filter((it) => it.end > it.start);
    return mergeOverlaps(([] as Span[]).concat(unwound(), stubs(), otherFunctions(), sized));
  });
  const entryPoints = once(() => {
    const starts = new Set(([] as Span[]).concat(codeSymbols(), otherFunctions()).map((it) => it.start));
    return Array.from(Float64Array.from(starts).sort(), (it) => fileAddress(it));
  });
  const segments = file.loads.map((load): Segment => {
    const bytes = once(() => file.contents(load).bytes);
    return {
      address: fileAddress(load.start),
      executable: load.executable,
      get bytes(): Uint8Array {
        return bytes();
      },
    };
  });
  const sequences = once(() => indexed("sequences", () => readSequences(file, segments, dynamic, functions)));
  return {
    segments,
    indexed,
    get sequences(): RestartableSequences {
      return sequences();
    },
    get functions(): readonly Range<FileAddress>[] {
      return functions();
    },
    get entryPoints(): readonly FileAddress[] {
      return entryPoints();
    },
    landingPads({ start, end }): FileAddress[] {
      const [all, first, last] = [unwound(), Number(start), Number(end)];
      const pads = new Set<number>();
      for (let index = firstIndexWhere(all, (it) => it.start >= first); all[index] && all[index]!.start < last; index++)
        for (const pad of readLandingPads(file, all[index]!)) pads.add(pad);
      return [...pads].sort((a, b) => a - b).map(fileAddress);
    },
  };
}
