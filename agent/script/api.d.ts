// `tracepin/agent`: what a script that runs in the traced process imports. Frida's globals are there too.

/// <reference types="frida-gum" />

import type { SnapshotOf } from "../../host/trace/values/snapshot-type.js";

/**
 * A value of the program's, as `dump --json` has it: a number, a bigint beyond 2^53, a string for text, a pointer or an
 * enumerator, a boolean, an array, an object, or null where it is missing. Only the program knows which.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Value = any;

/** One hit of a tracepoint. Its `frame` is its number among the hits of the script's callbacks, from 0. */
export type Hit = SnapshotOf<Value>;

/** A struct in the program's memory. Each member is read when it is asked for, and a pointer gives its target or null. */
export interface LiveObject {
  readonly [member: string]: Value;
  /** In hex. Null for a struct that is in registers. */
  readonly $address: string | null;
  readonly $type: string;
  /** What `(&object)[index]` is in C. */
  $at(index: number): Value;
}

/** A hit whose thread is waiting. Its methods, and the objects that they give, serve only until the callback returns. */
export interface HeldHit extends Omit<Hit, "call"> {
  readonly call?: number;
  /** What `collect EXPRESSION` would give now. Why a part is null or cut is added to `missing` and `truncated`. */
  evaluate(expression: string): Value;
  /** The same, but a struct or a pointer to one is a `LiveObject`. It throws for what cannot be read. */
  follow(expression: string): Value;
  /**
   * Calls a function of the program on the agent's thread, and gives its result as `follow` would. This is at your own
   * risk: the function can crash the program, change it, or wait for a lock that the held thread has.
   */
  invoke(
    name: string,
    ...parameters: (number | bigint | boolean | string | null | LiveObject | NativePointer)[]
  ): Value;
}

export interface Tracepoint {
  /** Its callback is not called again. */
  remove(): void;
}

export interface HoldOptions {
  /** The thread waits for the callback, for up to 3 seconds or so many milliseconds. */
  readonly hold: true | number;
}

/**
 * Places a tracepoint, written as after `-e`, when the script next returns to tracepin. Each hit goes to the callback, in
 * the order of time. Without a callback, the hits go into the trace.
 */
export function tracepoint(text: string, callback: (hit: HeldHit) => unknown, options: HoldOptions): Tracepoint;
export function tracepoint(text: string, callback?: (hit: Hit) => unknown, options?: { hold?: false }): Tracepoint;

/** Adds a snapshot with these `values` to the trace. In a callback it has the thread and the place of the hit. */
export function emit(values: object): void;

/** The callback is called after the last hit: as the run ends, before the process does, and before a reload. */
export function onEnd(callback: () => unknown): void;

export interface Limits {
  /** The processor time of one callback, in milliseconds: 3,000 unless told, and at most 60,000. */
  readonly time?: number;
  /** The script's heap, in bytes: 256 MB unless told, and at most half of what the process could still get. */
  readonly memory?: number;
}

/** A script that passes a limit is unloaded. */
export function setLimits(limits: Limits): void;
