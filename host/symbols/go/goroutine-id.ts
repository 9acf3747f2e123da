// Where a release of Go keeps `goid` in `runtime.g`.

import { onceEach } from "../../model/memo.js";
import type { Scope } from "../../model/value.js";
import type { ObjectFile } from "../object-file.js";

/** In `.go.buildinfo`, from Go 1.18: the release's name follows the header and a byte or two of its length. */
const BUILD_INFO_HEADER = 32;
const RELEASE = /^.{1,2}go1\.(\d+)/s;
const LONGEST_RELEASE = 16;

/** Go 1.23 added `syscallbp` before it, and 1.25 took `ret` out of `sched`. */
const OFFSETS = [
  { lastRelease: 22, offset: 152 },
  { lastRelease: 24, offset: 160 },
  { lastRelease: 26, offset: 152 },
];

const offsetByRelease = onceEach(({ file }: ObjectFile): { offset?: number } => {
  const section = file.section(".go.buildinfo");
  const start =
    section && file.contents(section).bytes.subarray(BUILD_INFO_HEADER, BUILD_INFO_HEADER + LONGEST_RELEASE);
  const release = Number(start && RELEASE.exec(Buffer.from(start).toString("latin1"))?.[1]);
  return OFFSETS.find(({ lastRelease }) => release <= lastRelease) ?? {};
});

/** `scope` is that of a site in the module. Undefined for a later release that has no debug information. */
export function goroutineIdOffset(module: ObjectFile, scope: Pick<Scope, "type">): number | undefined {
  const { offset } = offsetByRelease(module);
  if (offset !== undefined) return offset;
  const type = scope.type("runtime.g");
  return type?.kind === "struct" ? type.members.find(({ name }) => name === "goid")?.offset : undefined;
}
