// `syscall:NAME`: a site before each `syscall` instruction that may make the call, or for its return, one after it.

import { fileAddress } from "../../model/address.js";
import { binary } from "../../model/arithmetic.js";
import { cached, groupBy, once } from "../../model/memo.js";
import { constant, plus, register, type Term } from "../../model/term.js";
import type { Scope } from "../../model/value.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import {
  type Approach,
  findSystemCalls,
  lowHalf,
  survivingNumber,
  type SystemCallInstruction,
} from "../../x86/index.js";
import { both, isZero, isNonZero } from "../expression/terms.js";
import { errors } from "./errors.js";
import { bareScope, matcher } from "./event-scope.js";
import {
  callScope,
  callValues,
  type CallValues,
  kernelNames,
  type Names,
  PARAMETER_REGISTERS,
} from "./kernel/call-values.js";
import { readSignatures, type Signature } from "./kernel/parameters.js";
import { SYSTEM_CALL_TABLE } from "./kernel/table.js";
import { codeOf } from "../../symbols/module-code.js";

/** By number. */
export const systemCalls = once(() => readSignatures(SYSTEM_CALL_TABLE));

const SIGNAL_RETURN = "rt_sigreturn";
const ENDING_CALLS = ["exit", "exit_group"];
/** The child of one of these comes out of the same instruction, with a result of zero. */
const FORKING_CALLS = ["clone", "clone3", "fork", "vfork"];
const SETS_IDS = /^set((re|res)?[ug]id|groups)$/;
/** The stack pointer is the same on both sides of the instruction. Made odd, it is no function's frame address. */
const CALL_KEY = plus(register("rsp"), -1);
const PARAMETERS = PARAMETER_REGISTERS.map(register);

/** Stands for every number that the table lacks. */
const UNLISTED = "unlisted";
type Call = number | typeof UNLISTED;

/** A trace stores once what its sites share. */
const usualValues = new Map<string, CallValues>();
const found = new WeakMap<ObjectFile, SystemCallInstruction[]>();

/** glibc has every thread change its ids, by a call that it keeps in a structure. Any call there would take far more code. */
function narrowed(module: ObjectFile, instruction: SystemCallInstruction): SystemCallInstruction {
  if (!instruction.isNumberPointedTo || module.soname !== "libc.so.6") return instruction;
  return {
    ...instruction,
    numbers: [...systemCalls()].flatMap(([number, { name }]) => (SETS_IDS.test(name) ? [number] : [])),
  };
}

const instructionsIn = (module: ObjectFile): SystemCallInstruction[] =>
  cached(found, module, () => findSystemCalls(codeOf(module)).map((it) => narrowed(module, it)));

const nameOf = (call: Call): string | undefined => (call === UNLISTED ? undefined : systemCalls().get(call)?.name);

/** The table's numbers, as runs without a gap. */
const listedRuns = once(() => {
  const numbers = [...systemCalls().keys()];
  const lasts = numbers.filter((it) => !systemCalls().has(it + 1));
  return numbers.filter((it) => !systemCalls().has(it - 1)).map((first, index) => ({ first, last: lasts[index]! }));
});

function isCall(call: Call, number: Term): Term {
  if (call !== UNLISTED) return binary("equal", number, constant(call));
  const inRuns = listedRuns().map(({ first, last }) =>
    binary("lessUnsigned", plus(number, -first), constant(last - first + 1)),
  );
  return isZero(inRuns.reduce((any, inRun) => binary("or", any, inRun)));
}

function allOf(...tests: (Term | false | undefined)[]): Term | undefined {
  return tests.reduce<Term | undefined>((all, test) => (all && test ? both(all, test) : test || all), undefined);
}

function callsOf({ numbers }: SystemCallInstruction): Call[] {
  if (!numbers) return [...systemCalls().keys(), UNLISTED];
  return [...new Set(numbers.map((number) => (systemCalls().has(number) ? number : UNLISTED)))];
}

/** The sites of one way to one instruction. */
class CallSites {
  readonly #number: Term;
  readonly #numberAtEntry: Term;
  readonly #around = new Map<number, Scope>();

  constructor(
    private readonly request: { readonly program: Program; readonly names: Names },
    private readonly module: ObjectFile,
    private readonly instruction: SystemCallInstruction,
    private readonly approach: Approach,
  ) {
    this.#number = lowHalf(approach.registerAt("rax"));
    this.#numberAtEntry = { op: "atEntry", value: this.#number };
  }

  entry(call: Call): Site {
    const { address, when, registerAt } = this.approach;
    const words = registerAt === register ? PARAMETERS : PARAMETER_REGISTERS.map(registerAt);
    const site = this.#site(address, "syscall", call, this.#number, words);
    return { ...site, when: allOf(when, isCall(call, this.#number)) };
  }

  returns(calls: readonly Call[]): Site[] {
    const { next, numbers, approaches } = this.instruction;
    const returning = calls.filter((call) => !ENDING_CALLS.includes(nameOf(call) ?? ""));
    if (!next || returning.length === 0) return [];
    const entryProbe =
      returning.length === 1 ? this.entry(returning[0]!) : { ...this.entry(UNLISTED), when: this.approach.when };
    // A C library takes the address after a call that can be cancelled, but only to compare it with a program counter.
    const surviving = numbers || next.isJoined ? undefined : this.#survivingNumber();
    const number = surviving ?? this.#numberAtEntry;
    return returning.map((call) => {
      const isOnlyCall = numbers?.length === 1 && call !== UNLISTED;
      const forks = FORKING_CALLS.includes(nameOf(call) ?? "");
      return {
        ...this.#site(next.address, "return", call, number, PARAMETERS),
        entryProbe,
        when: allOf(!isOnlyCall && isCall(call, number), forks && isNonZero(register("rax"))),
        isShared: (!surviving && (next.isShared || !isOnlyCall)) || approaches.length > 1,
      };
    });
  }

  #survivingNumber(): Term | undefined {
    const { module, instruction } = this;
    const addressTerm = (address: number): Term => module.addressTerm(address);
    const word = survivingNumber(codeOf(module), instruction.address, addressTerm, this.#numberAtEntry);
    return word && lowHalf(word);
  }

  #site(address: number, kind: "syscall" | "return", call: Call, number: Term, words: readonly Term[]): Site {
    const {
      module,
      request: { program, names },
    } = this;
    const signature = call === UNLISTED ? undefined : systemCalls().get(call);
    const make = (): CallValues =>
      callValues(signature, call === UNLISTED ? number : constant(call), words, kind === "return");
    const values = signature && words === PARAMETERS ? cached(usualValues, `${call} ${kind}`, make) : make();
    return {
      module,
      address: fileAddress(address),
      kind,
      position: { function: signature?.name ?? "syscall" },
      defaults: values.defaults,
      callKey: CALL_KEY,
      scope: () =>
        callScope(
          cached(this.#around, address, () => bareScope(program, module, address)),
          values,
          names,
        ),
      functionEntry: () => undefined,
    };
  }
}

function callsMatching(glob: string): Set<Call> {
  const matches = matcher(glob);
  const names = Array.from(systemCalls().values(), ({ name }) => name);
  const calls = [...systemCalls()].flatMap(([number, { name }]) =>
    matches(name) && name !== SIGNAL_RETURN ? [number] : [],
  );
  if (calls.length === 0) throw matches(SIGNAL_RETURN) ? errors.signalReturn() : errors.unknownSystemCall(glob, names);
  return new Set<Call>(glob === "*" ? [...calls, UNLISTED] : calls);
}

export function systemCallSites(
  program: Program,
  modules: readonly ObjectFile[],
  glob: string,
  returns: boolean,
): Site[] {
  const wanted = callsMatching(glob);
  if (returns && ENDING_CALLS.includes(glob)) throw errors.neverReturns(glob);
  const signatures = [...systemCalls()].flatMap(([number, signature]) => (wanted.has(number) ? [signature] : []));
  const names = kernelNames(bareScope(program, program.modules[0]!, 0), signatures);
  const sites = modules.flatMap((module) =>
    instructionsIn(module).flatMap((instruction) => {
      const calls = callsOf(instruction).filter((call) => wanted.has(call));
      return instruction.approaches.flatMap((approach) => {
        const sites = new CallSites({ program, names }, module, instruction, approach);
        return returns ? sites.returns(calls) : calls.map((call) => sites.entry(call));
      });
    }),
  );
  if (sites.length === 0) throw errors.systemCallNotMade(glob, modules[0]!.name);
  return sites;
}

/** The calls that these modules may make, each with the number of instructions that may make it. */
export function systemCallsMade(
  modules: readonly ObjectFile[],
  glob: string,
): { number: number; signature: Signature; sites: number }[] {
  const wanted = callsMatching(glob);
  const made = groupBy(modules.flatMap(instructionsIn).flatMap(callsOf), (call) => call);
  return [...systemCalls()].flatMap(([number, signature]) => {
    const sites = made.get(number)?.length;
    return sites && wanted.has(number) ? [{ number, signature, sites }] : [];
  });
}
