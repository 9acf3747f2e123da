// Decides how each site of one module is patched. docs/architecture.md lists the choices, of which the first that fits wins.

import { hex } from "../model/address.js";
import type { ModulePlan, PlannedPatch } from "../model/plan.js";
import type { PatchMethod } from "../model/raw-snapshot.js";
import { count } from "../model/words.js";
import { endOf, type Instruction, leaves, SHORT_JUMP_SIZE } from "./decode.js";
import { type FunctionCode, indexOfInstruction, type ModuleCode } from "./module-code.js";
import { instructionsOf, JUMP_SIZE, type Region, Regions, sizeOf, type InstructionSpan, startOf } from "./regions.js";

export type Method = "auto" | PatchMethod;

/** A request to run code just before the instruction at `address`. */
export interface PatchRequest {
  readonly address: number;
  /** The address is a function's first, and its own loops back to there do not count. */
  readonly callsOnly: boolean;
  readonly method: Method;
  /**
   * For Go code whose preemptions are not watched. A thread must never be seen on an island, where Go has no tables; and
   * where a goroutine may be parked at any instruction, only one can move.
   */
  readonly limit?: "no island" | "one instruction" | undefined;
}

export type Outcome =
  /** The code runs before the instruction at `address`, which a patch displaces, or which follows a patch. */
  | { readonly kind: "placed"; readonly address: number; readonly method: PatchMethod; readonly reason: string }
  | { readonly kind: "refused"; readonly reason: string }
  /** No method would do, so the choice of one is not to blame. */
  | { readonly kind: "forbidden"; readonly reason: string }
  | { readonly kind: "no-instruction"; readonly reason: string };

/** The patches of one module. */
export type Patches = Pick<ModulePlan, "patches" | "originalCode">;

export interface PatchPlan extends Patches {
  /** One for each request. */
  readonly outcomes: readonly Outcome[];
  readonly displacesFault: boolean;
}

/** Starting earlier moves instructions that nobody asked to trace, so it goes back no further than this. */
const MOST_INSTRUCTIONS_EARLIER = 8;

const IN_SEQUENCE = "in a restartable sequence (rseq), which a patch would take out of the kernel's protection";

/** An instruction that some region has to hold, or to fall through into. */
interface Need {
  readonly code: FunctionCode;
  readonly index: number;
  readonly method: Method;
  readonly limit: PatchRequest["limit"];
}

class Planner {
  readonly regions: Regions;
  /** Branches back to a function's start, and the instruction whose code for calls each is to skip. */
  readonly loops = new Map<Instruction, Instruction>();

  constructor(
    readonly module: ModuleCode,
    isEntered: (address: number) => boolean,
  ) {
    this.regions = new Regions(module, isEntered);
  }

  /** The request's own need first, then one for each loop that must be led past it. */
  needsOf({ address, callsOnly, method, limit }: PatchRequest): Need[] | Outcome {
    const reason = whyNoInstruction(this.module, address);
    if (reason) return { kind: "no-instruction", reason };
    const code = this.module.functionAt(address)!;
    const found = indexOfInstruction(code, address);
    const keepsMark = code.instructions[found]!.role === "branch-mark" && found + 1 < code.instructions.length;
    const index = keepsMark && (callsOnly || !code.targets.has(endOf(code.instructions[found]!))) ? found + 1 : found;
    if (this.module.isRestartable(code.instructions[index]!))
      return { kind: "forbidden", reason: `it is ${IN_SEQUENCE}` };
    const needs = [{ code, index, method, limit }];
    if (!callsOnly) return needs;
    const hooked = code.instructions[index]!;
    if (!code.targets.has(address) && !code.targets.has(hooked.address)) return needs;
    const loops = [...code.instructions.entries()].filter(
      ([, { flow, target }]) => flow !== "call" && (target === address || target === hooked.address),
    );
    if (loops.some(([, branch]) => this.module.isRestartable(branch)))
      return { kind: "forbidden", reason: `a loop leads back to it, by a branch ${IN_SEQUENCE}` };
    for (const [branchIndex, branch] of loops) {
      this.loops.set(branch, hooked);
      needs.push({ code, index: branchIndex, method: method === "trap" ? "auto" : method, limit });
    }
    return needs;
  }

  regionFor({ code, index }: Need): Region | undefined {
    const holder = this.regions.holding(code.instructions[index]!);
    return (
      holder ?? (this.#staysInPlace(code, index) ? this.regions.holding(code.instructions[index - 1]!) : undefined)
    );
  }

  tryJump(need: Need): void {
    const span = this.#spansFor(need, JUMP_SIZE).next();
    if (span.done || (need.limit === "one instruction" && span.value.last > span.value.first)) return;
    this.regions.add(span.value, { kind: "jump" });
  }

  tryShortJump(need: Need): void {
    if (need.limit) return;
    const spans = [...this.#spansFor(need, SHORT_JUMP_SIZE)].filter((span) => this.regions.isFree(span));
    for (const islandIn of ["padding", "neighbour"] as const) {
      for (const span of spans) {
        const island =
          islandIn === "padding" ? this.regions.takeIslandInPadding(span) : this.regions.takeIslandInNeighbour(span);
        if (island !== undefined) return void this.regions.add(span, { kind: "short", island, islandIn });
      }
    }
  }

  tryTrap({ code, index }: Need): void {
    const first = this.#staysInPlace(code, index) ? index - 1 : index;
    const instruction = code.instructions[first]!;
    if (instruction.flow !== "system-call" && !this.module.isRestartable(instruction))
      this.regions.add({ code, first, last: first }, { kind: "trap" });
  }

  outcomeOf([need, ...loops]: Need[]): Outcome {
    const region = this.regionFor(need!);
    const instruction = need!.code.instructions[need!.index]!;
    if (!region) return { kind: "refused", reason: this.#whyNoJump(need!) };
    if (!loops.every((loop) => this.regionFor(loop))) {
      return { kind: "refused", reason: "a loop leads back to it, by a branch with no room for a jump" };
    }
    if (region.way.kind !== "trap") {
      return { kind: "placed", address: instruction.address, method: "jump", reason: howJumped(region, instruction) };
    }
    const reason = need!.method === "trap" ? "asked for" : this.#whyNoJump(need!);
    return { kind: "placed", address: instruction.address, method: "trap", reason };
  }

  /** It cannot move, but it is reached only from the instruction before, so a region that ends there serves. */
  #staysInPlace(code: FunctionCode, index: number): boolean {
    const { flow } = code.instructions[index]!;
    return (flow === "system-call" || flow === "signal") && !this.module.isBranchTarget(code, index);
  }

  /** Those that start latest come first. */
  *#spansFor({ code, index }: Need, size: number): Generator<InstructionSpan, void> {
    const through = this.#staysInPlace(code, index) ? index - 1 : index;
    for (let first = through; first >= Math.max(0, through - MOST_INSTRUCTIONS_EARLIER); first--) {
      const span = this.regions.fit(code, first, through, size);
      if (span) yield span;
      if (this.module.isBranchTarget(code, first)) return;
    }
  }

  #whyNoJump({ code, index, limit }: Need): string {
    const instruction = code.instructions[index]!;
    if (instruction.flow === "system-call") return "a system call cannot move, and there is no room before it";
    if (instruction.flow === "signal") return "it raises a signal, and there is no room before it";
    if (limit === "one instruction")
      return `${count(instruction.length, "byte")}, and only one instruction can move where a goroutine may be parked`;
    const isRestartable = (at: number): boolean =>
      at < code.instructions.length && this.module.isRestartable(code.instructions[at]!);
    let last = index;
    while (
      last + 1 < code.instructions.length &&
      !this.module.isBranchTarget(code, last + 1) &&
      !isRestartable(last + 1)
    )
      last++;
    const size = sizeOf({ code, first: index, last });
    const cause = code.opaque
      ? " in a function with computed jumps"
      : isRestartable(last + 1)
        ? " before a restartable sequence"
        : "";
    return `${count(Math.min(size, JUMP_SIZE - 1), "byte")}${cause}, and no room for a jump in reach`;
  }
}

/** Undefined where an instruction does start at the address. */
export function whyNoInstruction(module: ModuleCode, address: number): string | undefined {
  const code = module.functionAt(address);
  if (!code) return "no function is known there, so neither is where its instructions start";
  if (indexOfInstruction(code, address) >= 0) return undefined;
  const around = code.instructions.find((instruction) => endOf(instruction) > address);
  if (!around) return "the code there cannot be decoded, or is the return from a signal handler";
  const [before, after] = [around.address, endOf(around)].map((start) => `${hex(start)} (+${start - code.start})`);
  return `it is inside an instruction; the nearest start at ${before} and ${after}`;
}

function howJumped(region: Region, instruction: Instruction): string {
  if (region.way.kind === "short") {
    return `a short jump to ${region.way.islandIn === "padding" ? "padding nearby" : "room made by moving a neighbour"}`;
  }
  const earlier = instruction.address - startOf(region);
  if (earlier > 0) return `within a patch that starts ${count(earlier, "byte")} earlier`;
  if (instruction.length >= JUMP_SIZE) return `one instruction of ${instruction.length} bytes`;
  const instructions = instructionsOf(region);
  const exit = instructions.slice(0, -1).findIndex(leaves);
  if (exit >= 0) return `${count(exit + 1, "instruction")} and the padding after`;
  return `${instructions.length} instructions that no branch lands in`;
}

function plainPatches({ module, loops }: Planner, regions: readonly Region[]): Patches {
  const pieces: Uint8Array[] = [];
  let size = 0;
  const keep = (start: number, length: number): void => {
    pieces.push(module.bytes(start, start + length));
    size += length;
  };
  const patches = regions.map((region): PlannedPatch => {
    const { way } = region;
    const [codeOffset, island] = [size, way.kind === "short" ? way.island : undefined];
    keep(startOf(region), sizeOf(region));
    if (island !== undefined) keep(island, JUMP_SIZE);
    const instructions = instructionsOf(region).map((it) => {
      const { address, length, isPortable } = it;
      return { address, length, isPortable, leaves: leaves(it) || it.flow === "call", loopsTo: loops.get(it)?.address };
    });
    // A loop that was let go would be counted as a call.
    const isShared = region.islands > 0 || instructions.some(({ loopsTo }) => loopsTo !== undefined);
    return { instructions, codeOffset, method: way.kind === "trap" ? "trap" : "jump", island, isShared };
  });
  return { patches, originalCode: Buffer.concat(pieces) };
}

/** The code that a patch takes: its instructions, and its island. */
export function spansOf({ instructions, island }: PlannedPatch): { start: number; end: number }[] {
  const last = instructions.at(-1)!;
  const moved = { start: instructions[0]!.address, end: last.address + last.length };
  return island === undefined ? [moved] : [moved, { start: island, end: island + JUMP_SIZE }];
}

/** Each of `restorers` gets a jump just before its `syscall`. `isEntered` tells of hidden branch targets. */
export function planPatches(
  module: ModuleCode,
  requests: readonly PatchRequest[],
  restorers: readonly FunctionCode[],
  isEntered: (address: number) => boolean,
): PatchPlan {
  const planner = new Planner(module, isEntered);
  for (const code of restorers) planner.regions.add({ code, first: 0, last: 0 }, { kind: "jump" });
  const needsByRequest = requests.map((request) => planner.needsOf(request));
  const addressOf = ({ code, index }: Need): number => code.instructions[index]!.address;
  let needs = needsByRequest.flatMap((found) => (Array.isArray(found) ? found : []));
  needs.sort((a, b) => addressOf(a) - addressOf(b));

  const attempt = (skipped: Method, choose: (need: Need) => void): void => {
    for (const need of needs) if (need.method !== skipped && !planner.regionFor(need)) choose(need);
    needs = needs.filter((need) => !planner.regionFor(need));
  };
  attempt("trap", (need) => planner.tryJump(need));
  attempt("trap", (need) => planner.tryShortJump(need));
  attempt("jump", (need) => planner.tryTrap(need));

  const outcomes = needsByRequest.map((found) => (Array.isArray(found) ? planner.outcomeOf(found) : found));
  const regions = planner.regions.all;
  const displacesFault = regions.some((region) => instructionsOf(region).some((it) => it.mayFault));
  return { ...plainPatches(planner, regions), outcomes, displacesFault };
}
