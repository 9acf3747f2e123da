// Tells whether a source file is still the one that was compiled. It goes by contents alone, since a checkout changes times.

import { basename } from "node:path";
import type { SourcePosition } from "../model/location.js";
import { onceEach } from "../model/memo.js";
import type { Catalogue } from "../trace/catalogue.js";
import { BOM, md5Of, recordedPath, type Sources, type SourceText, withoutBom } from "../trace/values/sources.js";

/** A checkout may change line ends, and a trace holds its sources without their byte order marks. */
const checksumsOf = onceEach(({ bytes }: SourceText): string[] => {
  const plain = withoutBom(bytes.toString("latin1")).replaceAll("\r\n", "\n");
  const forms = [plain, plain.replaceAll("\n", "\r\n")].flatMap((text) => [text, BOM + text]);
  return [bytes, ...forms.map((text) => Buffer.from(text, "latin1"))].map(md5Of);
});

/** A trace holds its sources as UTF-8, so one in another encoding has lost bytes. */
const hasItsBytes = ({ path, text }: SourceText): boolean => path !== undefined || !text.includes("\ufffd");

/** The function is not named on its own first line, and another line seems to define it. */
function hasMoved({ function: name = "", line = 0 }: SourcePosition, lines: readonly string[]): boolean {
  const ownName = /(?:^|::|\.)(\w+)$/.exec(name)?.[1];
  if (ownName === undefined || line === 0 || lines[line - 1]?.includes(ownName)) return false;
  const definition = new RegExp(String.raw`^(\w[^=;]*[\s*&:])?${ownName}\s*\([^;]*$`);
  return lines.some((text) => definition.test(text));
}

/** For a file without a checksum: whether what the trace knows of it rules it out. */
function contradicts({ probes }: Catalogue, position: SourcePosition, { lines }: SourceText): boolean {
  const path = recordedPath(position);
  const entries = probes.filter((it) => it.kind === "call" && it.position.file === position.file);
  return (
    (position.line ?? 0) > lines.length ||
    entries.some((it) => recordedPath(it.position) === path && hasMoved(it.position, lines))
  );
}

function doubtOf(catalogue: Catalogue, position: SourcePosition, source: SourceText): string | undefined {
  const known = position.md5
    ? { md5: position.md5, isCompiled: true }
    : catalogue.checksums.get(recordedPath(position)!);
  if (!known || !hasItsBytes(source))
    return contradicts(catalogue, position, source) ? "seems to have been edited since the build" : undefined;
  const isSame = checksumsOf(source).includes(known.md5);
  if (known.isCompiled) return isSame ? undefined : "has been edited since the build";
  // It differed at the time of the run, and may have been put back since.
  return isSame ? "has been edited since the build" : "may have been edited since the build";
}

/** A sentence for people, where the file that `sources` finds for a position is not the one that was compiled. */
export function editWarning(catalogue: Catalogue, sources: Sources, position: SourcePosition): string | undefined {
  const source = sources.find(position);
  const doubt = source && doubtOf(catalogue, position, source);
  return doubt && `${basename(position.file!)} ${doubt}, so its lines may not be those that ran`;
}
