// The four fields that name a probe.

import { isGlob } from "../debuginfo/names/patterns.js";
import type { SourcePosition } from "../model/location.js";
import type { Scope } from "../model/value.js";
import { inProgram, type Probe, type ProgramProbe } from "./descriptions.js";
import type { ProbeName } from "./hit.js";
import { bytesOf, untilZero } from "./strings.js";

/** What a site adds to its description. A USDT probe has a `provider`, and its name as `event`. */
export interface SiteNames {
  readonly module: string;
  readonly position: SourcePosition;
  readonly provider?: string;
  readonly event?: string;
}

const dashed = (name: string): string => name.replaceAll("__", "-");

/** Those that every site of a description has. A function goes by the name that was asked for, not by an alias. */
export function fixedNames(probe: Probe): Partial<ProbeName> {
  if (!inProgram(probe)) {
    return { provider: probe.family === "tick" ? "profile" : "dtrace", module: "", function: "", name: probe.name };
  }
  const exact = (field: string): string | undefined => (isGlob(field) ? undefined : bytesOf(field));
  if (probe.family === "usdt") return { name: exact(dashed(probe.name)) };
  if (probe.family === "watch") return { name: bytesOf(probe.name) };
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
    name: fixed.name ?? dashed(event),
  };
}
