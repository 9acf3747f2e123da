// `plt:NAME`: a site at each instruction that goes where a slot of the global offset table points. For the return, a site
// after each call that leads there.

import { fileAddress } from "../../model/address.js";
import { binary } from "../../model/arithmetic.js";
import type { TracepointLocation } from "../../model/location.js";
import { cached, groupBy, once } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { load, plus, register, type Term } from "../../model/term.js";
import { absent, type Scope, type Value } from "../../model/value.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import { conditionOf, endOf, entrancesOf, findBranchesTo, type Instruction, lowHalf } from "../../x86/index.js";
import { keptFromEntry } from "../expression/builtins.js";
import { computed, placeProvided } from "../expression/places.js";
import { VOID_POINTER } from "../expression/types.js";
import { both, isNonZero } from "../expression/terms.js";
import { beforeCall, type Callee, calleeOf, NUMBERED_ARGUMENTS } from "./callee.js";
import { errors, WHY } from "./errors.js";
import { bareScope, eventScope, numbered } from "./event-scope.js";
import { callersNamed, type ImportCall, importCalls, importsOf } from "./imports.js";
import { codeOf, NEVER_RETURNING } from "../../symbols/module-code.js";
import type { TailCalls } from "./tail-calls.js";

/** The callee's frame address. Made odd, it differs from that of the callee's own tracepoints. */
const KEY_IN_CALLER = plus(register("rsp"), 1);
const KEY_IN_CALLEE = plus(KEY_IN_CALLER, WORD);

/** The sites of one instruction that goes through a slot. */
class CallSites {
  readonly #callee: () => Callee;

  constructor(
    private readonly program: Program,
    private readonly module: ObjectFile,
    readonly call: ImportCall,
    callees: Map<number, () => Callee>,
  ) {
    this.#callee = cached(callees, call.slot, () => once(() => calleeOf(program, module, call)));
  }

  readonly entry = once((): Site => {
    const { instruction, chosenIn, slot } = this.call;
    const when = chosenIn && binary("equal", register(chosenIn), load(this.module.addressTerm(slot)));
    return this.#entryAt(instruction, when);
  });

  /** After a call that leads to the entry, which may be the entry itself. Branches may lead there too. */
  returnAfter(call: Instruction): Site {
    const entryProbe = this.entry();
    const address = endOf(call);
    const hasReturned = binary("equal", load(plus(register("rsp"), -WORD)), this.module.addressTerm(address));
    // The child of vfork passes here first, in its parent's memory.
    const when = this.call.name === "vfork" ? both(hasReturned, isNonZero(lowHalf(register("rax")))) : hasReturned;
    return {
      ...this.#return(address, entryProbe, () => this.#callee().result),
      callKey: KEY_IN_CALLER,
      when,
      isShared: true,
    };
  }

  /** A jump ends its own function too, so nothing follows it here, and the callee's exits are watched. */
  returnOfJump(jump: Instruction, tailCalls: TailCalls): Site {
    const { module, call } = this;
    const when = jump === call.instruction ? this.entry().when : conditionOf(codeOf(module), jump);
    const tailCallHooks = tailCalls.follow(module, { address: jump.address, to: { slot: call.slot }, isShared: false });
    const result = (): Value => {
      const { type, place } = this.#callee().result;
      const hasReturned: Term = { op: "call", part: "hasReturned" };
      return {
        type,
        place: tailCallHooks ? placeProvided(hasReturned, place, type.size, WHY.tailCall) : absent(WHY.tailCall),
      };
    };
    return {
      ...this.#return(jump.address, this.#entryAt(jump, when), result),
      callKey: KEY_IN_CALLEE,
      when,
      tailCallHooks,
    };
  }

  #entryAt(instruction: Instruction, when: Term | undefined): Site {
    const isCall = instruction.flow === "call";
    const here = <T extends Value>(value: T): T => (isCall ? beforeCall(value) : value);
    const scope = (): Scope => {
      const given = new Map(numbered(NUMBERED_ARGUMENTS.map(here)));
      if (isCall) given.set("caller", computed(VOID_POINTER, this.module.addressTerm(endOf(instruction))));
      const frame = isCall ? {} : { atCall: true, frameAddress: plus(register("rsp"), WORD) };
      return this.#scope(instruction.address, { ...frame, parameters: this.#callee().parameters.map(here), given });
    };
    const callKey = isCall ? KEY_IN_CALLER : KEY_IN_CALLEE;
    return { ...this.#site(instruction.address), kind: "plt", defaults: ["$args"], scope, when, callKey };
  }

  #return(address: number, entryProbe: Site, result: () => Value): Site {
    const scope = (): Scope => {
      const { parameters, given } = entryProbe.scope();
      const kept = [...given!].map(([name, value]) => [name, keptFromEntry(value)] as const);
      return this.#scope(address, {
        parameters: parameters.map(({ name, ...value }) => ({ name, ...keptFromEntry(value) })),
        given: new Map([...kept, ["retval", result()]]),
      });
    };
    const defaults = this.#callee().result.type.kind === "void" ? ["$duration"] : ["$retval", "$duration"];
    return { ...this.#site(address), kind: "return", defaults, scope, entryProbe };
  }

  #site(address: number): Pick<Site, "module" | "address" | "position" | "functionEntry"> {
    const { module, call } = this;
    return { module, address: fileAddress(address), position: { function: call.name }, functionEntry: () => undefined };
  }

  #scope(address: number, own: Parameters<typeof eventScope>[1]): Scope {
    const around = bareScope(this.program, this.module, address);
    return eventScope(around, { ...own, type: (name) => this.#callee().type(name) ?? around.type(name) });
  }
}

function returnsIn(module: ObjectFile, all: readonly CallSites[], tailCalls: TailCalls): Site[] {
  const code = codeOf(module);
  const returning = all.filter(({ call }) => !NEVER_RETURNING.test(call.symbol.name));
  const byKind = groupBy(returning, ({ call }) => module.file.isStub(call.instruction.address));
  const stubs = new Map(
    byKind.get(true)?.flatMap((stub) => entrancesOf(code, stub.call.instruction).map((address) => [address, stub])),
  );
  const ways = [
    ...findBranchesTo(code, new Set(stubs.keys())).map((way) => ({ way, sites: stubs.get(way.target!)! })),
    ...(byKind.get(false) ?? []).map((sites) => ({ way: sites.call.instruction, sites })),
  ];
  return ways.flatMap(({ way, sites }) => {
    if (way.flow !== "call") return sites.returnOfJump(way, tailCalls);
    return endOf(way) < code.functionAt(way.address)!.end ? sites.returnAfter(way) : [];
  });
}

export function libraryCallSites(
  program: Program,
  among: readonly ObjectFile[],
  { module: pattern, name, returns }: Extract<TracepointLocation, { kind: "plt" }>,
  tailCalls: TailCalls,
): Site[] {
  const callers = callersNamed(program, pattern, among);
  const calls = callers.map((module) => {
    const callees = new Map<number, () => Callee>();
    return { module, all: importCalls(module, name).map((call) => new CallSites(program, module, call, callees)) };
  });
  if (calls.every(({ all }) => all.length === 0)) {
    const [caller = program.modules[0]!] = callers;
    throw errors.unknownImport(
      name,
      caller.name,
      importsOf(caller).map((it) => it.name),
    );
  }
  const sites = calls.flatMap(({ module, all }) =>
    returns ? returnsIn(module, all, tailCalls) : all.map((it) => it.entry()),
  );
  if (sites.length === 0) throw errors.noLibraryReturn(name);
  return sites;
}
