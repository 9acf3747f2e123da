// What `provider:module:function:name` stands for.

import type { SourcePosition, TracepointLocation } from "../../model/location.js";
import { NS_A_SECOND, NS_A_US, NS_IN } from "../../model/time.js";
import type { Scope } from "../../model/value.js";
import { globToRegExp, isGlob } from "../../symbols/names/patterns.js";
import { errors } from "./errors.js";
import type { ProbeName } from "./hit.js";
import type { Macros } from "./macros.js";
import type { Description } from "./syntax.js";
import { bytesOf, untilZero } from "./strings.js";

/** A probe that has no site in the program. `period` is in nanoseconds: of a thread's time on a processor, for `profile`. */
export type HostProbe = { readonly name: string } & (
  { readonly family: "dtrace" } | { readonly family: "tick" | "profile"; readonly period: number }
);

/** Probes that fire in the program, as one tracepoint. The fields are as typed, with `*` for an empty one. */
export interface ProgramProbe {
  readonly family: "pid" | "syscall" | "plt" | "usdt" | "watch";
  readonly provider: string;
  readonly module: string;
  readonly function: string;
  readonly name: string;
  readonly location: TracepointLocation;
  /** The process that the provider's name ends in. */
  readonly pid: number | undefined;
}

export type Probe = HostProbe | ProgramProbe;

export const inProgram = (probe: Probe): probe is ProgramProbe => "location" in probe;

/** What the command line names. */
export interface GivenTargets {
  readonly pids: readonly number[];
  readonly isLaunched: boolean;
  /** They are those of a container or a cgroup, whose first is often a mere shell, so `pid$target` means them all. */
  readonly areOfGroup?: boolean | undefined;
}

type Fields = Pick<ProgramProbe, "provider" | "module" | "function" | "name" | "pid">;

/** DTrace's name for the program's own file. */
export const MAIN_MODULE = "a.out";

const FIELD_COUNT = 4;
export const DTRACE_PROBES = ["BEGIN", "END", "ERROR"];
// prettier-ignore
const KERNEL_PROVIDERS = [
  "cpc", "fbt", "fpuinfo", "fsinfo", "io", "ip", "kprobe", "kretprobe", "lockstat", "mach_trap", "mib", "proc", "rawtp",
  "sched", "sdt", "sysinfo", "tcp", "tracepoint", "udp", "vfs", "vminfo", "vtrace",
];
const SHORTEST_PERIOD = 200 * NS_A_US;
const UNITS = new Map(Object.entries(NS_IN));
const MACRO = /\$(\$?)(?:\{(\w+)\}|(\d+|[a-z]+))/g;
/** Marks where a macro began, so that `python3$1` is told from a provider `python` with a longer pid. */
const SEAM = "\0";
/** A function may have a dot in its name too, as in Go, so a file is known by its ending. */
const SOURCE_FILE = /\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inl|inc|tcc|ipp|go|rs|f|f77|f90|f95|f03|f08|s|m|mm|zig|y|l)$/i;

export const isAtLine = ({ location }: ProgramProbe): boolean =>
  location.kind === "line" || location.kind === "everyLine";

export const matches = (glob: string, name: string): boolean => globToRegExp(glob).test(name);

function splitProvider(text: string, { pids, isLaunched, areOfGroup }: GivenTargets): Pick<Fields, "provider" | "pid"> {
  const [, stem, suffix] = /^(.+)\0(\d+|\$target)$/.exec(text) ?? /^(pid|plt|watch|syscall)(\d+)$/.exec(text) ?? [];
  if (stem !== undefined) {
    const target = areOfGroup ? undefined : pids[0];
    return { provider: stem.replaceAll(SEAM, ""), pid: suffix === "$target" ? target : Number(suffix) };
  }
  const provider = text.replaceAll(SEAM, "");
  const ending = pids.length > 0 || isLaunched ? pids.map(String) : (/(?<=\D)\d+$/.exec(provider) ?? []);
  const digits = ending.find((it) => provider.endsWith(it));
  return digits ? { provider: provider.slice(0, -digits.length), pid: Number(digits) } : { provider, pid: undefined };
}

/** Fields are counted from the right. With more than four, the function has `::` in its name. */
function fieldsOf({ at, text }: Description, macros: Macros, targets: GivenTargets): Fields {
  const expanded = text.replace(MACRO, (whole, quote: string, braced?: string, plain?: string) => {
    const name = (braced ?? plain)!;
    if (name === "target") return `${SEAM}$target`;
    const value = macros.text(name, quote !== "", at);
    return value === undefined ? whole : SEAM + value;
  });
  const parts = expanded.split(":");
  while (parts.length < FIELD_COUNT) parts.unshift("");
  const [provider, module, ...rest] = parts as [string, string, ...string[]];
  const field = (part: string): string => part.replaceAll(SEAM, "") || "*";
  const named = splitProvider(provider, targets);
  return {
    provider: field(named.provider),
    pid: named.pid,
    module: field(module).replace(/^LM\d+`/, ""),
    function: field(rest.slice(0, -1).join(":")),
    name: field(rest.at(-1)!),
  };
}

function hostProbes({ provider, name }: Fields, { at }: Description): HostProbe[] {
  if (matches(provider, "dtrace") && (provider === "dtrace" || !isGlob(name))) {
    const names = DTRACE_PROBES.filter((it) => matches(name, it));
    if (names.length > 0) return names.map((it) => ({ family: "dtrace", name: it }));
  }
  if (provider !== "profile" && !(provider === "*" && /^(tick|profile)-/.test(name))) return [];
  const [, digits, unit = ""] = /^(?:tick|profile)-(\d+)([a-z]*)$/.exec(name.toLowerCase()) ?? [];
  const period =
    unit === "" || unit === "hz" ? NS_A_SECOND / Number(digits) : Number(digits) * (UNITS.get(unit) ?? NaN);
  if (!(period >= SHORTEST_PERIOD && period < Infinity)) throw errors.badInterval(at, name);
  return [{ family: name.startsWith("tick") ? "tick" : "profile", name, period }];
}

function programProbes(fields: Fields): ProgramProbe[] {
  const { provider, name } = fields;
  // No location can name the program's own file, so its sites are chosen afterwards.
  const within = fields.module === "*" || fields.module === MAIN_MODULE ? {} : { module: fields.module };
  const boundaries = (family: ProgramProbe["family"], location: TracepointLocation): ProgramProbe[] =>
    ["entry", "return"]
      .filter((it) => matches(name, it))
      .map((it) => ({
        ...fields,
        family,
        name: it,
        location: it === "entry" ? location : { ...location, returns: true, isOutOfLine: true },
      }));
  const functions = boundaries("pid", { kind: "function", ...within, name: fields.function });
  const systemCalls = boundaries("syscall", { kind: "syscall", name: fields.function });
  const marker = { provider: provider.replaceAll("-", "__"), name: name.replaceAll("-", "__") };
  const usdt: ProgramProbe = { ...fields, family: "usdt", location: { kind: "usdt", ...within, ...marker } };

  switch (provider) {
    case "syscall":
      return systemCalls;
    case "plt":
      return boundaries("plt", { kind: "plt", ...within, name: fields.function });
    case "watch":
      return [{ ...fields, family: "watch", location: { kind: "watch", target: name } }];
    case "pid":
    case "pid*": {
      if (SOURCE_FILE.test(fields.function) && /^(\d+|\*)$/.test(name)) {
        const lines = name === "*" ? ({ kind: "everyLine" } as const) : ({ kind: "line", line: Number(name) } as const);
        return [{ ...fields, family: "pid", location: { ...within, file: fields.function, ...lines } }];
      }
      const [, digits] = /^(?:0x)?([\da-f]+)$/i.exec(name) ?? [];
      if (digits === undefined) return functions;
      const offset = BigInt(`0x${digits}`);
      const place: TracepointLocation =
        fields.function === "-"
          ? { kind: "address", address: offset }
          : { kind: "offset", name: fields.function, offset };
      return [{ ...fields, family: "pid", location: { ...within, ...place } }];
    }
    default:
      // As in DTrace, functions have probes only where they are asked for.
      return [
        ...(matches(provider, "pid") && fields.function !== "*" ? functions : []),
        ...(matches(provider, "syscall") && fields.module === "*" ? systemCalls : []),
        usdt,
      ];
  }
}

export function probesOf(description: Description, macros: Macros, targets: GivenTargets): Probe[] {
  const { at, text } = description;
  const fields = fieldsOf(description, macros, targets);
  // With a process after it, such a name is that of a provider in the program.
  if (KERNEL_PROVIDERS.includes(fields.provider) && text.startsWith(`${fields.provider}:`)) {
    throw errors.kernelProvider(at, fields.provider);
  }
  if (fields.pid !== undefined && targets.isLaunched) throw errors.otherProcess(at, fields.pid);
  const onHost = hostProbes(fields, description);
  const probes = onHost.length > 0 ? onHost : programProbes(fields);
  if (probes.length === 0) throw errors.badDescription(at, text, `\`${fields.name}\` is neither entry nor return`);
  return probes;
}

/** What a site adds to its description. A USDT probe has a `provider`, and its name as `event`. */
export interface SiteNames {
  readonly module: string;
  readonly position: SourcePosition;
  readonly provider?: string;
  readonly event?: string;
}

const dashed = (name: string): string => name.replaceAll("__", "-");

/** The fields that all sites of a description share. A function goes by the name that was asked for, not an alias. */
export function fixedNames(probe: Probe): Partial<ProbeName> {
  if (!inProgram(probe)) {
    return { provider: probe.family === "dtrace" ? "dtrace" : "profile", module: "", function: "", name: probe.name };
  }
  const exact = (field: string): string | undefined => (isGlob(field) ? undefined : bytesOf(field));
  if (probe.family === "usdt") return { name: exact(dashed(probe.name)) };
  if (probe.family === "watch") return { name: bytesOf(probe.name) };
  if (isAtLine(probe)) return { name: exact(probe.name) };
  const named = { function: exact(probe.function), name: probe.name };
  return probe.family === "syscall" ? { provider: "syscall", module: "", ...named } : named;
}

export function usdtNamesIn({ given }: Pick<Scope, "given">): Pick<SiteNames, "provider" | "event"> {
  const text = (name: string): string | undefined => {
    const place = given?.get(name)?.place;
    return place?.kind === "bytes" ? untilZero(place.bytes) : undefined;
  };
  return { provider: text("provider"), event: text("probe") };
}

export function nameOfSite(probe: ProgramProbe, site: SiteNames, pid: number): ProbeName {
  const fixed = fixedNames(probe);
  const { provider = probe.family, event = "", position } = site;
  return {
    provider: fixed.provider ?? `${provider}${pid}`,
    module: fixed.module ?? bytesOf(site.module),
    function: fixed.function ?? bytesOf(position.function ?? ""),
    name: fixed.name ?? (isAtLine(probe) ? String(position.line) : dashed(event)),
  };
}
