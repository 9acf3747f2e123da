import type { Snapshot } from "../../../host/index.js";
import { excuseFor, isInVariant } from "./excuses.js";
import type { Hit } from "./same-hit.js";

/** A scalar as `shown_by_gdb.py` lists it. */
export type Shown = [
  path: string[],
  kind: "integer" | "pointer" | "character" | "single" | "double" | "enum" | "text",
  text: string,
];

export type Verdict = { kind: "same" } | { kind: "unread" | "different" | "excused"; detail: string };

const FLOAT_WORDS: Record<string, number> = { inf: Infinity, "-inf": -Infinity, nan: NaN };

function partAt(snapshot: Snapshot, path: readonly string[]): unknown {
  let value: unknown = snapshot.values;
  for (const [index, step] of path.entries()) {
    if (value === null || value === undefined) return null;
    const key = index > 0 ? step.replace(/^__(?=\d+$)/, "") : step;
    // A Rust variant with one unnamed field is shown as that field.
    const hasSeveral = Array.isArray(value) && index === path.length - 1;
    const isUnwrapped = step === "__0" && index > 1 && /^[A-Z]/.test(path[index - 1]) && !hasSeveral;
    if (!isUnwrapped) value = (value as Record<string, unknown>)[key];
  }
  return value ?? null;
}

function agrees(value: unknown, [, kind, text]: Shown): boolean {
  const float = (it: unknown) => FLOAT_WORDS[String(it)] ?? Number(it);
  if (kind === "text") return typeof value === "string" && (text === "" ? value === "" : value.startsWith(text));
  if (kind === "enum") return text.split(" ").includes(String(value));
  if (kind === "single") return Object.is(Math.fround(float(value)), float(text));
  if (kind === "double") return Object.is(float(value), float(text));
  if (kind === "character" && typeof value === "string") return value.codePointAt(0) === Number(text);
  if (typeof value === "object" || (typeof value === "string" && !value.startsWith("0x"))) return false;
  return BigInt(value as string | number | bigint | boolean) === BigInt(text);
}

export function judge(hit: Hit, shown: Shown): Verdict {
  const { snapshot, site } = hit;
  const [path, kind, text] = shown;
  const value = partAt(snapshot, path);
  if (value !== null && agrees(value, shown)) return { kind: "same" };
  // GDB drops a pointer type's name, so it cannot tell a Box. test/compile/printers compares those with the program.
  if (kind === "pointer" && value instanceof Object && snapshot.file?.endsWith(".rs"))
    return { kind: "excused", detail: "GDB shows a Box's address, and tracepin its contents" };
  const excuse = excuseFor(hit, path);
  if (excuse) return { kind: "excused", detail: excuse };
  const where = `${snapshot.function} at ${snapshot.file}:${snapshot.line} (${site.kind}): ${path.join(".")} is ${text} for GDB`;
  const account = `at ${snapshot.pc}, by GDB's account: ${hit.locations[path[0]]}`;
  if (value !== null) return { kind: "different", detail: `${where}, and ${String(value)} here, ${account}` };
  const why = Object.entries(snapshot.missing ?? {}).find(([name]) => name.split(/\W/)[0] === path[0])?.[1];
  if (!why && isInVariant(hit, path)) return { kind: "different", detail: `${where}, and another variant here` };
  return { kind: "unread", detail: `${where}, and ${why ?? "absent"} here` };
}
