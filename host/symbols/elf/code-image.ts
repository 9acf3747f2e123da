import { fileAddress, type FileAddress } from "../../model/address.js";
import type { CodeImage, RangeColumns, RestartableSequences, Segment } from "../../model/code-image.js";
import { once } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import type { Span } from "../span.js";
import type { DynamicSection } from "./dynamic.js";
import type { ElfFile } from "./elf-file.js";
import { readLandingPads, type UnwoundFunction } from "./exception-tables.js";
import { readSequences } from "./rseq.js";
import type { ElfSymbol } from "./symbols.js";

/** Spans that overlap become one, since control may flow from one into the other. Empty ones are left out. */
function mergeOverlaps(lists: readonly (readonly Span[])[]): RangeColumns {
  const room = lists.reduce((sum, { length }) => sum + length, 0);
  const [allStarts, allEnds] = [new Float64Array(room), new Float64Array(room)];
  let count = 0;
  for (const spans of lists) {
    for (let index = 0; index < spans.length; index++) {
      const { start, end } = spans[index]!;
      allStarts[count] = start;
      allEnds[count] = end;
      if (end > start) count++;
    }
  }
  // Sorted apart, which needs no comparator, they still tell where as many spans have ended as have begun.
  const [starts, ends] = [allStarts.subarray(0, count).sort(), allEnds.subarray(0, count).sort()];
  let merged = 0;
  for (let index = 0; index < count; index++) {
    if (index === 0 || starts[index]! >= ends[index - 1]!) starts[merged++] = starts[index]!;
    ends[merged - 1] = ends[index]!;
  }
  return { starts: starts.slice(0, merged), ends: ends.slice(0, merged) };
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
  const functions = once(() => mergeOverlaps([unwound(), stubs(), otherFunctions(), codeSymbols()]));
  const entryPoints = once(() =>
    new Float64Array(([] as Span[]).concat(codeSymbols(), otherFunctions()).map((it) => it.start)).sort(),
  );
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
    isCode: (address) => file.isCode(address),
    get sequences(): RestartableSequences {
      return sequences();
    },
    get functions(): RangeColumns {
      return functions();
    },
    get entryPoints(): Float64Array {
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
