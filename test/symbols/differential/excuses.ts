// The cases in which GDB's value is not the one to expect. Each is checked against GDB's own account of where the
// variable is, and never against what tracepin made of it.

import type { Hit } from "./same-hit.js";

/** `location` is what `info address` says of the variable. */
type Check = (location: string, hit: Hit, path: readonly string[]) => boolean;

function rangesOf(location: string) {
  return Array.from(location.matchAll(/Range (0x\w+)-(0x\w+): ([^]*?)(?=\n +(?:Range|Base)|$)/g), (it) => ({
    start: BigInt(it[1]),
    end: BigInt(it[2]),
    description: it[3],
  }));
}

/** The part of a location list that GDB uses at the hit, or all of a single location. */
function inForce(location: string, { site: { address } }: Hit): string {
  return rangesOf(location).find(({ start, end }) => start <= address && address < end)?.description ?? location;
}

export const isInVariant = ({ snapshot }: Hit, path: readonly string[]): boolean =>
  !!snapshot.file?.endsWith(".rs") && path.slice(1).some((it) => /^[A-Z]/.test(it));

const EXCUSES: Record<string, Check> = {
  // In python3.11 it shows the `value` of `_PyObjectDict_SetItem` as equal to `key`, and rightly one frame up.
  "GDB 13 takes an inlined function's entry values from the wrong frame": (location, hit) =>
    hit.site.isInlined && inForce(location, hit).includes("entry_value"),

  // gcc's frame base is above the function's slots. LLVM's is a register that the prologue has yet to set.
  "GDB reads a slot of a frame that is not there yet": (location, hit) =>
    hit.site.kind === "entry" && /DW_OP_fbreg -|frame base reg \$r[sb]p/.test(inForce(location, hit)),

  // It shows the constant 0 of an `Option<fn()>` as `Some`, and picks a variant even where the tag is an empty piece.
  "GDB 13 takes a Rust enum that is not in memory for a variant that it may not be": (location, hit, path) =>
    isInVariant(hit, path) && /piece|the constant|a variable in \$|stack_value/.test(inForce(location, hit)),

  // gcc numbers the statements that share an instruction, and says at which of them a variable changes. GDB ignores that.
  "GDB shows the variable after a later statement at the same address": (location, { site }) =>
    site.isBeforeLastView && rangesOf(location).some(({ start }) => start === site.address),
};

export function excuseFor(hit: Hit, path: readonly string[]): string | undefined {
  return Object.keys(EXCUSES).find((it) => EXCUSES[it](hit.locations[path[0]] ?? "", hit, path));
}
