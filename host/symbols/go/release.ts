// Which release of Go built a file, and where that release keeps things in its runtime's structs.

import { onceEach } from "../../model/memo.js";
import type { Scope } from "../../model/value.js";
import type { ObjectFile } from "../object-file.js";

/** In `.go.buildinfo`, from Go 1.18: the release's name follows the header and a byte or two of its length. */
const BUILD_INFO_HEADER = 32;
const RELEASE = /^.{1,2}go1\.(\d+)/s;
const LONGEST_RELEASE = 16;

/** By the first word of the table of functions. */
const OLD_RELEASES = new Map([
  [0xfffffffb, "Go 1.15 or earlier"],
  [0xfffffffa, "Go 1.16 or 1.17"],
]);

/** For releases up to each `last`. */
const OFFSETS = {
  // Go 1.23 added `syscallbp` before it, and 1.25 took `ret` out of `sched`.
  "runtime.g goid": [
    { last: 22, offset: 152 },
    { last: 24, offset: 160 },
    { last: 26, offset: 152 },
  ],
  "runtime.g parentGoid": [
    { last: 20, offset: undefined },
    { last: 22, offset: 272 },
    { last: 24, offset: 280 },
    { last: 25, offset: 272 },
    { last: 26, offset: 280 },
  ],
};

/** 26 for Go 1.26. NaN where it is not known. */
export const goRelease = onceEach(({ file }: ObjectFile): number => {
  const section = file.section(".go.buildinfo");
  const start =
    section && file.contents(section).bytes.subarray(BUILD_INFO_HEADER, BUILD_INFO_HEADER + LONGEST_RELEASE);
  return Number(start && RELEASE.exec(Buffer.from(start).toString("latin1"))?.[1]);
});

/** `scope` is that of a site in the module. Undefined where the release lacks the member, or is later and has no DWARF. */
export function runtimeOffset(
  module: ObjectFile,
  scope: Pick<Scope, "type">,
  member: keyof typeof OFFSETS,
): number | undefined {
  const known = OFFSETS[member].find(({ last }) => goRelease(module) <= last);
  if (known) return known.offset;
  const [struct = "", name] = member.split(" ");
  const type = scope.type(struct);
  return type?.kind === "struct" ? type.members.find((it) => it.name === name)?.offset : undefined;
}

/** Says so if the module holds Go whose table of functions has a form that is not read. */
export function whyGoIsUnread(module: ObjectFile): string | undefined {
  if (!module.isGo || module.goFunctions().all.length > 0) return undefined;
  const table = module.file.sections().find(({ name }) => name.endsWith(".gopclntab"));
  const release =
    table && table.size >= Uint32Array.BYTES_PER_ELEMENT && OLD_RELEASES.get(module.file.contents(table).u32());
  return release
    ? `${module.name} was built by ${release}, which is too old: tracepin reads Go 1.18 and later`
    : `the table of functions in ${module.name} is not that of a Go that tracepin reads, which is 1.18 or later`;
}
