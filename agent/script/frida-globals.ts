// Brings Frida's own globals under the script's limits, and keeps their commonest mistake from crashing the program.

import { PAGE_SIZE } from "../../host/model/address.js";
import { WORD } from "../../host/model/record-layout.js";
import { fail, frida, takeTurn } from "./channel.js";
import { log } from "./output.js";
import { LIMIT, limits } from "./runtime.js";

type Method = (this: NativePointer, ...given: unknown[]) => unknown;

// prettier-ignore
const SIZES = {
  S8: 1, U8: 1, S16: 2, U16: 2, Short: 2, UShort: 2, S32: 4, U32: 4, Int: 4, UInt: 4, Float: 4,
  S64: WORD, U64: WORD, Long: WORD, ULong: WORD, Double: WORD, Pointer: WORD,
};
const CHARACTER_SIZES = { CString: 1, Utf8String: 1, Utf16String: 2 };
const MS_A_SECOND = 1000;
const DEEPEST_FLATTENING = 1000;
/** Each may nest in the one before, which takes 200 bytes of the stack. */
const MOST_GROUPS = 1000;

function wrapTimers(): void {
  for (const name of ["_setTimeout", "_setInterval"] as const) {
    const start = frida[name];
    frida[name] = (callback, delay) => start(() => takeTurn(callback), delay);
  }
  // Sleeping takes no processor time, and polls for no interrupt.
  const sleep = Thread.sleep.bind(Thread);
  let slept = { turn: -1, ms: 0 };
  Thread.sleep = (seconds: number): void => {
    if (slept.turn !== limits[LIMIT.turns]) slept = { turn: limits[LIMIT.turns]!, ms: 0 };
    if ((slept.ms += seconds * MS_A_SECOND) > limits[LIMIT.time]!) {
      const error = new Error(`the script would sleep for over ${limits[LIMIT.time]} ms without returning`);
      fail(error);
      throw error;
    }
    limits[LIMIT.shouldYield] = 1;
    sleep(seconds);
  };
}

function wrapMessages(): void {
  const sendRaw = frida._send;
  frida._send = (json, data) => {
    const { type, payload, description, stack } = JSON.parse(json) as Record<string, string>;
    // Frida's own calls are answered by this way too.
    if (Array.isArray(payload) && payload[0] === "frida:rpc") sendRaw(json, data);
    else if (type === "error") fail(Object.assign(new Error(), { stack, toString: () => description }));
    else log(payload);
  };
  for (const level of ["log", "info", "debug", "warn", "error"] as const) console[level] = log;
}

/** Frida's handler of faults is left out, so a read first goes through the kernel, which throws for a bad pointer. */
function checkReads(): void {
  const methods = NativePointer.prototype as unknown as Record<string, Method>;
  const checkFirst = (name: string, check: (pointer: NativePointer, size: unknown) => void): void => {
    const read = methods[`read${name}`]!;
    methods[`read${name}`] = function (...given) {
      check(this, given[0]);
      return read.apply(this, given);
    };
  };
  for (const [name, size] of Object.entries(SIZES)) checkFirst(name, (pointer) => pointer.readVolatile(size));
  checkFirst("ByteArray", (pointer, size) => pointer.isNull() || !size || pointer.readVolatile(size as number));
  for (const [name, size] of Object.entries(CHARACTER_SIZES)) {
    checkFirst(name, (pointer, given) => {
      const most = typeof given === "number" && given >= 0 ? given * size : Infinity;
      for (let done = 0; !pointer.isNull() && done < most;) {
        const at = pointer.add(done);
        const step = Math.max(size, Math.min(most - done, PAGE_SIZE - at.and(PAGE_SIZE - 1).toUInt32()));
        const bytes = at.readVolatile(step - (step % size))!;
        if (most === Infinity && (size === 1 ? new Uint8Array(bytes) : new Uint16Array(bytes)).includes(0)) return;
        done += bytes.byteLength;
      }
    });
  }
}

/** QuickJS's `flat` recurses with no poll and no allocation, so the limit of the stack would not see it. */
function boundFlattening(): void {
  const prototype = Array.prototype as { flat: (this: unknown, depth: number) => unknown[] };
  const { flat } = prototype;
  prototype.flat = function (depth = 1) {
    const wanted = Number(depth);
    const items = flat.call(this, Math.min(wanted, DEEPEST_FLATTENING));
    if (wanted > DEEPEST_FLATTENING && items.some(Array.isArray))
      throw new RangeError(`arrays can be flattened only ${DEEPEST_FLATTENING} deep`);
    return items;
  };
}

function checkPattern(pattern: unknown): void {
  if (pattern instanceof RegExp) return;
  const isRegExp = (pattern as RegExp | undefined)?.[Symbol.match] !== undefined;
  const source = String(isRegExp ? (pattern as RegExp).source : pattern);
  for (const opening of "([")
    if (source.split(opening, MOST_GROUPS + 2).length > MOST_GROUPS + 1)
      throw new RangeError(`a regular expression can have \`${opening}\` only ${MOST_GROUPS} times`);
}

/** The parser of regular expressions recurses as `flat` does. The runtime bounds those that are literals. */
function boundPatterns(): void {
  const checking = <Compiler extends object>(compiler: Compiler): Compiler =>
    new Proxy(compiler as (...given: unknown[]) => unknown, {
      apply: (target, self, given: unknown[]) => (checkPattern(given[0]), target.apply(self, given)),
      construct: (target, given: unknown[], kind) => (checkPattern(given[0]), Reflect.construct(target, given, kind)),
    }) as Compiler;
  const [patterns, texts] = [RegExp.prototype, String.prototype] as unknown as Record<string, object>[];
  for (const name of ["match", "matchAll", "search"]) texts![name] = checking(texts![name]!);
  patterns!.compile = checking(patterns!.compile!);
  globalThis.RegExp = RegExp.prototype.constructor = checking(RegExp);
}

export function adaptFridaGlobals(): void {
  wrapTimers();
  wrapMessages();
  checkReads();
  boundFlattening();
  boundPatterns();
}
