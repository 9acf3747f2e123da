// A made-up site and machine, for cases that no compiler can be relied on to produce.

import { parseTracepoint } from "../../host/language/tracepoint.js";
import { liveAddress } from "../../host/model/address.js";
import { applyBinary, applyUnary } from "../../host/model/arithmetic.js";
import { DEFAULT_LIMITS } from "../../host/model/collection.js";
import type { Frame } from "../../host/model/frame.js";
import type { Capture, Field } from "../../host/model/probe.js";
import type { WordRegister } from "../../host/model/registers.js";
import { constant, plus, register, type Term, TermNumbering } from "../../host/model/term.js";
import type { Member, StructType, Type } from "../../host/model/type.js";
import type { Place, Scope, Variable } from "../../host/model/value.js";
import { compileTracepoint } from "../../host/probe/compile.js";
import { snapshotOf } from "../../host/values/snapshot.js";

export const inRegister = (name: WordRegister): Place => ({ kind: "word", term: register(name) });
export const at = (address: number): Place => ({ kind: "memory", address: constant(address) });
export const variable = (name: string, type: Type, place: Place): Variable => ({ name, type, place });

/** Its members are packed. */
export function struct(name: string, members: Record<string, Type>): StructType {
  let size = 0;
  const laidOut = Object.entries(members).map(([name, type]): Member => {
    size += type.size;
    return { name, type, offset: size - type.size };
  });
  return { kind: "struct", name, size, members: laidOut };
}

export function scopeWith(parameters: Variable[], rest: Partial<Scope> = {}): Scope {
  return {
    pc: liveAddress(0x1000),
    language: "c",
    atCall: true,
    frameAddress: plus(register("rsp"), 8),
    parameters,
    locals: [],
    global: () => undefined,
    type: () => undefined,
    errno: () => {
      throw new Error("this scope has no errno");
    },
    ...rest,
  };
}

export function compileAt(text: string, ...scopes: Scope[]) {
  const sites = scopes.map((scope) => ({ kind: "call" as const, scope }));
  return compileTracepoint(parseTracepoint(text), sites, DEFAULT_LIMITS);
}

export const words = (...values: (number | bigint)[]) => Buffer.from(BigInt64Array.from(values.map(BigInt)).buffer);

class Failure extends Error {}

export class SimulatedTarget {
  readonly state = new Map<string, bigint>();
  #hits = 0;

  constructor(
    readonly registers: Partial<Record<WordRegister, number | bigint>> = {},
    readonly memory: Record<number, Uint8Array> = {},
  ) {}

  frame(text: string, scope: Scope): Frame {
    const [{ collection }] = compileAt(text, scope);
    const numbering = new TermNumbering();
    const held = new Map<number, Capture>();
    const evaluate = (term: Term): bigint => {
      const capture = held.get(numbering.of(term));
      if (capture && capture.kind !== "word") throw new Failure();
      return capture?.value ?? this.#evaluate(term, evaluate);
    };
    const captures = collection.fields.map((field) => {
      const capture = this.#capture(field, evaluate);
      if ("term" in field) held.set(numbering.of(field.term), capture);
      return capture;
    });
    const position = { function: "f", file: "f.c", line: 1 };
    const site = { pid: 1, address: scope.pc, module: "m", position, method: "jump" as const, reason: "" };
    const probe = { ...site, tracepoint: 1, collection };
    return { number: this.#hits++, time: 0, tid: 1, probe, captures, positionsAt: () => [] };
  }

  collect(expressions: string, scope: Scope) {
    return snapshotOf(this.frame(`f collect ${expressions}`, scope));
  }

  #read(address: bigint, size: number): Uint8Array {
    for (const [start, bytes] of Object.entries(this.memory)) {
      const offset = Number(address - BigInt(start));
      if (offset >= 0 && offset < bytes.length) return bytes.subarray(offset, offset + size);
    }
    return new Uint8Array();
  }

  #capture(field: Field, evaluate: (term: Term) => bigint): Capture {
    try {
      if (field.kind === "stack") return { kind: "stack", callers: [], complete: true };
      if ("term" in field) return { kind: "word", value: evaluate(field.term) };
      const address = liveAddress(evaluate(field.address));
      const limit = field.kind === "block" ? field.size : field.limit;
      const wanted = field.kind === "span" ? Math.min(Number(evaluate(field.length)), limit) : limit;
      const bytes = this.#read(address, wanted);
      const end = field.kind === "text" ? bytes.indexOf(0) + 1 : 0;
      return {
        kind: "memory",
        address,
        bytes: end ? bytes.subarray(0, end) : bytes,
        faulted: !end && bytes.length < wanted,
      };
    } catch (error) {
      if (error instanceof Failure) return { kind: "failed" };
      throw error;
    }
  }

  #evaluate(term: Term, evaluate: (term: Term) => bigint): bigint {
    switch (term.op) {
      case "constant":
        return term.value;
      case "register":
        return BigInt.asUintN(64, BigInt(this.registers[term.register] ?? 0));
      case "unary":
        return applyUnary(term.operator, evaluate(term.operand));
      case "select":
        return evaluate(evaluate(term.condition) ? term.then : term.otherwise);
      case "binary": {
        const result = applyBinary(term.operator, evaluate(term.left), evaluate(term.right));
        if (result === undefined) throw new Failure();
        return result;
      }
      case "load": {
        const bytes = this.#read(evaluate(term.address), term.size);
        if (bytes.length < term.size) throw new Failure();
        return bytes.reduceRight((word, byte) => word * 256n + BigInt(byte), 0n);
      }
      case "state": {
        const before = term.update?.kind === "set" ? 0n : (this.state.get(term.name) ?? 0n);
        const after = BigInt.asUintN(64, before + (term.update ? evaluate(term.update.operand) : 0n));
        this.state.set(term.name, after);
        return after;
      }
      default:
        throw new Failure();
    }
  }
}
