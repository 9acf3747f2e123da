// Lines and inlined calls from Go's own tables, for a program that was built with `-w` and so has no DWARF.

import type { SourcePosition } from "../../model/location.js";
import { cached, groupBy } from "../../model/memo.js";
import type { ObjectFile } from "../object-file.js";
import { GENERATED_FILE, type GoFunction } from "./function-table.js";
import { moduleDataOf } from "./module-data.js";
import { goRelease } from "./release.js";

/** `runtime.inlinedCall`. `parentPc` is the offset of an instruction that has the call's line. */
const INLINED_CALL = { size: 16, name: 4, parentPc: 8 } as const;
const OLD_INLINED_CALL = { lastRelease: 19, size: 20, name: 12, parentPc: 16 } as const;
/** Against a damaged tree. */
const DEEPEST_INLINING = 200;

function positionAt(name: string | undefined, go: GoFunction, address: number): SourcePosition {
  const [file, line] = [go.fileAt(address), go.lineAt(address)];
  return { ...(name !== undefined && { function: name }), ...(file !== undefined && line && { file, line }) };
}

/** Innermost function first, each outer one at the line of its call. Empty outside Go code. */
export function goPositionsIn(module: ObjectFile, address: number): SourcePosition[] {
  const go = module.isGo ? module.goFunctions().at(address) : undefined;
  if (!go) return [];
  const layout = goRelease(module) <= OLD_INLINED_CALL.lastRelease ? OLD_INLINED_CALL : INLINED_CALL;
  const positions: SourcePosition[] = [];
  let at = address;
  for (let inlined; (inlined = go.inlinedAt(at));) {
    const { functionData } = moduleDataOf(module);
    // The line is that of an inlined function, so it must not pass for one of this function's.
    if (functionData === undefined || positions.length === DEEPEST_INLINING) return [{ function: go.name }];
    const call = module.file.readAt(functionData + inlined.tree + inlined.index * layout.size, layout.size);
    const member = (offset: number): number => call.at(call.position + offset).u32();
    positions.push(positionAt(go.nameAt(member(layout.name)), go, at));
    at = go.start + member(layout.parentPc);
  }
  return [...positions, positionAt(go.name, go, at)];
}

/** The code of one line in one function, or in one call that is inlined into it. */
export interface GoLine {
  readonly go: GoFunction;
  readonly position: SourcePosition;
  /** Where each stretch of it starts, in order. */
  readonly addresses: readonly number[];
}

/** With `wanted`, only that line. An inlined call's line has code of its own, if only a `nop`. */
export function goLinesIn(module: ObjectFile, isFile: (path: string) => boolean, wanted?: number): GoLine[] {
  const verdicts = new Map<string, boolean>();
  const matches = (path: string | undefined): boolean =>
    path !== undefined && path !== GENERATED_FILE && cached(verdicts, path, () => isFile(path));
  const functions = module.goFunctions().all.filter((go) => !go.isGenerated && [...go.files()].some(matches));
  return functions.flatMap((go) => {
    const starts = go
      .lineStarts()
      .filter(({ address, line }) => line === (wanted ?? line) && matches(go.fileAt(address)));
    const copies = groupBy(starts, ({ address, line }) => `${line} ${go.inlinedAt(address)?.index}`);
    return Array.from(copies.values(), (some) => {
      const addresses = some.map(({ address }) => address);
      return { go, position: goPositionsIn(module, addresses[0]!)[0]!, addresses };
    });
  });
}
