// The functions that give a value.

import { hex } from "../model/address.js";
import { fetchStack } from "./builtins.js";
import { type CodeName, codeText } from "./code-names.js";
import type { Context } from "./context.js";
import { bytesAt, copyin, stringAt } from "./memory.js";
import { converted } from "./operators.js";
import { PURE_SUBROUTINES } from "./pure-subroutines.js";
import { bytesOf } from "./strings.js";
import type { Position } from "./syntax.js";
import { constantInteger, integerRun, type Run, stringRun, type Typed } from "./typed.js";
import { INT, isText, pointerTo, STACK, STRING, SYMBOL, UNSIGNED_LONG, VOID } from "./types.js";

export interface Subroutine {
  readonly least: number;
  readonly most: number;
  check(context: Context, operands: readonly Typed[], at: Position): Typed;
}

const RANDOM_RANGE = 2 ** 31;

function codeNamer(spell: (name: CodeName, address: bigint) => string): Subroutine {
  const check: Subroutine["check"] = ({ shared }, [operand], at) => {
    const make = (): Run => {
      shared.namesCode = true;
      const run = integerRun(converted(operand!, UNSIGNED_LONG));
      return (hit) => {
        const address = run(hit);
        return spell(hit.processes.code.at(hit.frame, address), address);
      };
    };
    return { at, type: SYMBOL, make };
  };
  return { least: 1, most: 1, check };
}

const functionNamer = codeNamer((name, address) => codeText({ ...name, offset: 0n }, address));

const ustack: Subroutine["check"] = (context, [frames], at) => {
  const { stacks, options } = context.shared;
  const asked = frames ? Number(constantInteger(frames)) : 0;
  const make = (): Run => {
    fetchStack(context, at);
    return (hit) => stacks.of(hit, asked > 0 ? asked : options.ustackframes);
  };
  return { at, type: STACK, make };
};

export function stringOfValue(context: Context, operand: Typed): Typed {
  return isText(operand.type) ? { ...operand, type: STRING } : stringAt(context, operand, undefined, false);
}

const alloca: Subroutine["check"] = (_, [size], at) => {
  const make = (): Run => {
    const run = integerRun(size!);
    return (hit) => hit.locals.scratch.allocate(run(hit));
  };
  return { at, type: pointerTo(VOID), make };
};

function copied(context: Context, from: Typed, to: Typed, size: Typed): Typed {
  const make = (): Run => {
    const [read, where] = [bytesAt(context, from, size), integerRun(converted(to, UNSIGNED_LONG))];
    return (hit) => (hit.locals.scratch.write(where(hit), read(hit).bytes), 0n);
  };
  return { at: from.at, type: VOID, make };
}

const random: Subroutine["check"] = (_context, _operands, at) => ({
  at,
  type: INT,
  make: () => () => BigInt(Math.floor(Math.random() * RANDOM_RANGE)),
});

/** With NULL, it goes on in the string that it was last given. */
const strtok: Subroutine["check"] = (_, [string, delimiters], at) => {
  const make = (): Run => {
    const [fresh, separators] = [string!.constant === 0n ? undefined : stringRun(string!), stringRun(delimiters!)];
    return (hit) => {
      const [rest, between] = [[...(fresh?.(hit) ?? hit.locals.untokenized)], separators(hit)];
      while (rest.length > 0 && between.includes(rest[0]!)) rest.shift();
      const end = rest.findIndex((it) => between.includes(it));
      const token = rest.splice(0, end < 0 ? rest.length : end).join("");
      hit.locals.untokenized = rest.join("");
      return token;
    };
  };
  return { at, type: STRING, make };
};

export const SUBROUTINES = new Map<string, Subroutine>([
  ["copyinstr", { least: 1, most: 2, check: (context, [pointer, limit]) => stringAt(context, pointer!, limit, true) }],
  ["copyin", { least: 2, most: 2, check: (context, [pointer, size], at) => copyin(context, pointer!, size!, at) }],
  ["copyinto", { least: 3, most: 3, check: (context, [from, size, to]) => copied(context, from!, to!, size!) }],
  ["bcopy", { least: 3, most: 3, check: (context, [from, to, size]) => copied(context, from!, to!, size!) }],
  ["alloca", { least: 1, most: 1, check: alloca }],
  ["stringof", { least: 1, most: 1, check: (context, [operand]) => stringOfValue(context, operand!) }],
  ["ustack", { least: 0, most: 2, check: ustack }],
  ["jstack", { least: 0, most: 2, check: ustack }],
  ["ufunc", functionNamer],
  ["usym", functionNamer],
  ["uaddr", codeNamer(codeText)],
  ["umod", codeNamer(({ module }, address) => bytesOf(module ?? hex(address)))],
  ["strtok", { least: 2, most: 2, check: strtok }],
  ["rand", { least: 0, most: 0, check: random }],
  ...PURE_SUBROUTINES,
]);
