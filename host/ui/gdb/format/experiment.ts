// What describes a trace besides its frames. A file has these as lines, and a server gives the same lines as replies.

import { hexOf, hexOfText, numberIn, partsOf, textIn, wordIn } from "./hex.js";

export interface SourceString {
  /** The location, the condition, or a line of the actions. */
  readonly kind: "at" | "cond" | "cmd";
  readonly text: string;
}

/** One tracepoint at one address. */
export interface Definition {
  readonly number: number;
  readonly address: bigint;
  isEnabled: boolean;
  readonly stepCount: number;
  readonly passCount: number;
  /** The `:F…` of a fast tracepoint and the `:X…` of a condition, as in the QTDP packet. */
  readonly options: string;
  readonly actions: string[];
  readonly stepActions: string[];
  readonly sources: SourceString[];
  hits: number;
  /** The bytes of its frames. */
  usage: number;
}

export interface StateVariable {
  readonly number: number;
  readonly name: string;
  readonly initial: bigint;
  readonly isBuiltIn: boolean;
}

export type TraceStop =
  | { readonly kind: "tnotrun" | "tfull" | "tunknown" }
  | { readonly kind: "tpasscount"; readonly tracepoint: number }
  | { readonly kind: "tstop" | "terror"; readonly text: string };

interface Status {
  /** Absent while the experiment runs. */
  readonly stop: TraceStop | undefined;
  readonly frames: number;
  readonly created: number;
  readonly buffer?: { readonly size: number; readonly free: number; readonly isCircular: boolean };
  /** In microseconds since 1970. */
  readonly startTime: number;
  readonly stopTime: number;
  readonly user: string;
  readonly notes: string;
}

export interface Experiment {
  readonly status: Status;
  readonly definitions: readonly Definition[];
  readonly variables: readonly StateVariable[];
}

const MAX_VARIABLE_NUMBER = 0xffff;

function stopText(stop: TraceStop): string {
  const text = "text" in stop ? `:${hexOfText(stop.text)}` : "";
  return `${stop.kind}${text}:${hexOf("tracepoint" in stop ? stop.tracepoint : 0)}`;
}

export function statusLine({ stop, frames, created, buffer, startTime, stopTime, user, notes }: Status): string {
  const numbers = {
    tframes: frames,
    tcreated: created,
    ...(buffer && { tfree: buffer.free, tsize: buffer.size, circular: Number(buffer.isCircular) }),
    disconn: 0,
    starttime: startTime,
    stoptime: stopTime,
  };
  return [
    stop ? `0;${stopText(stop)}` : "1",
    ...Object.entries(numbers).map(([name, value]) => `${name}:${hexOf(value)}`),
    `username:${hexOfText(user)}`,
    `notes:${hexOfText(notes)}`,
  ].join(";");
}

export function variableLine({ number, initial, isBuiltIn, name }: StateVariable): string {
  return [hexOf(number), hexOf(initial), Number(isBuiltIn), hexOfText(name)].join(":");
}

export function variableIn(line: string): StateVariable {
  const [number, initial, isBuiltIn, name] = partsOf(line, ":", 4);
  return {
    number: numberIn(number, MAX_VARIABLE_NUMBER),
    name: textIn(name),
    initial: BigInt.asIntN(64, wordIn(initial)),
    isBuiltIn: numberIn(isBuiltIn, 1) === 1,
  };
}

export const usageOf = ({ hits, usage }: Definition): string => `${hexOf(hits)}:${hexOf(usage)}`;

export function definitionLines(definition: Definition): string[] {
  const { number, address, isEnabled, stepCount, passCount, options } = definition;
  const key = `${hexOf(number)}:${hexOf(address)}`;
  const sourceLine = ({ kind, text }: SourceString): string =>
    `Z${key}:${kind}:0:${hexOf(Buffer.byteLength(text))}:${hexOfText(text)}`;
  return [
    `T${key}:${isEnabled ? "E" : "D"}:${hexOf(stepCount)}:${hexOf(passCount)}${options}`,
    ...definition.actions.map((action) => `A${key}:${action}`),
    ...definition.stepActions.map((action) => `S${key}:${action}`),
    ...definition.sources.map(sourceLine),
    `V${key}:${usageOf(definition)}`,
  ];
}

// GDB takes two tracepoints at one address for the same, whatever they collect, unless their pass counts differ. So all
// but the first are given counts that are too large to be meant.

const NEVER_REACHED = 2_000_000_000;

export function withDistinctPassCounts(definitions: readonly Definition[]): Definition[] {
  const taken = new Set<bigint>();
  return definitions.map((definition) => {
    const isDuplicate = taken.has(definition.address);
    taken.add(definition.address);
    return isDuplicate ? { ...definition, passCount: NEVER_REACHED + definition.number } : definition;
  });
}

export const userPassCount = (passCount: number): number => (passCount > NEVER_REACHED ? 0 : passCount);
