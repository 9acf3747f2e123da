import { fileAddress, type FileAddress, type Range } from "../../model/address.js";
import type { CodeImage, Segment } from "../../model/code-image.js";
import { firstIndexWhere } from "../../model/search.js";
import { once } from "../memo.js";
import { byStart, type Span } from "../span.js";
import type { ElfFile } from "./elf-file.js";
import { readLandingPads, type UnwoundFunction } from "./exception-tables.js";
import { type ElfSymbol, isCodeSymbol } from "./symbols.js";

/** Spans that overlap become one, since control may flow from one into the other. */
function mergeOverlaps(spans: readonly Span[]): Span[] {
  const merged: { start: number; end: number }[] = [];
  for (const { start, end } of spans.toSorted(byStart)) {
    const last = merged.at(-1);
    if (last && start < last.end) last.end = Math.max(last.end, end);
    else merged.push({ start, end });
  }
  return merged;
}

export function codeImageOf(
  file: ElfFile,
  symbols: () => readonly ElfSymbol[],
  unwound: () => readonly UnwoundFunction[],
  goFunctions: () => readonly Span[],
): CodeImage {
  const codeSymbols = once(() => symbols().filter((it) => isCodeSymbol(it, file)));
  // lld and mold give them no unwind data.
  const stubs = (): Span[] => file.sections().filter((it) => it.end > it.start && file.isStub(it.start));
  const functions = once(() =>
    mergeOverlaps([...unwound(), ...stubs(), ...goFunctions(), ...codeSymbols().filter((it) => it.end > it.start)]).map(
      ({ start, end }) => ({
        start: fileAddress(start),
        end: fileAddress(end),
      }),
    ),
  );
  const entryPoints = once(() =>
    [...new Set([...codeSymbols(), ...goFunctions()].map((it) => it.start))].sort((a, b) => a - b).map(fileAddress),
  );
  return {
    segments: file.loads.map((load): Segment => {
      const bytes = once(() => file.contents(load).bytes);
      return {
        address: fileAddress(load.start),
        executable: load.executable,
        get bytes(): Uint8Array {
          return bytes();
        },
      };
    }),
    get functions(): readonly Range<FileAddress>[] {
      return functions();
    },
    get entryPoints(): readonly FileAddress[] {
      return entryPoints();
    },
    landingPads({ start, end }): FileAddress[] {
      const from = firstIndexWhere(unwound(), (it) => it.start >= start);
      const to = firstIndexWhere(unwound(), (it) => it.start >= end);
      const pads = unwound()
        .slice(from, to)
        .flatMap((it) => readLandingPads(file, it));
      return [...new Set(pads)].sort((a, b) => a - b).map(fileAddress);
    },
  };
}
