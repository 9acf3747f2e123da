// Most Go functions open by comparing rsp with the goroutine's limit. Where the stack must grow, or the goroutine is
// asked to yield, the function then starts again. So only the instruction after that check runs once for each call.

import iced = require("iced-x86");
import { binary } from "../../model/arithmetic.js";
import { cached } from "../../model/memo.js";
import { load, plus, register } from "../../model/term.js";
import type { Point } from "../dwarf/line-table.js";
import { withInstruction } from "../instructions.js";
import type { Module } from "../module.js";
import { lowBits, shifted } from "../scope/places.js";
import type { GoFunction } from "./function-table.js";

/** The offsets of `stackguard0` and `stackguard1` in a goroutine, which r14 points to. */
const STACK_GUARDS = [16n, 24n];

const STACK_TOP = 8;
/** Goroutines lie hundreds of bytes apart, so this leaves each megabytes of depth, in the bits that an address has. */
const DEPTH_BITS = 15;

/** Names a frame at a function's entry or exit. Stacks move, so it goes by the goroutine and the depth. */
export const GOROUTINE_FRAME = binary(
  "add",
  shifted(lowBits(register("r14"), 32), DEPTH_BITS),
  binary("subtract", register("rsp"), load(plus(register("r14"), STACK_TOP))),
);

export interface Opening {
  /** The first instruction after the stack check, if there is one. No argument has been touched before it. */
  readonly checked: number;
  /** Assembly and what cgo generates follow the older convention, ABI0, with every argument on the stack. */
  readonly usesRegisters: boolean;
}

type Step = "loadsGoroutine" | "prepares" | "compares" | "branches" | "other";

/** cmd/internal/obj/x86 writes the check from these, with r12 as its only scratch register. */
function stepOf({ mnemonic, op0Register, memoryBase, memoryDisplacement, segmentPrefix }: iced.Instruction): Step {
  const { Mnemonic, Register } = iced;
  if (mnemonic === Mnemonic.Jbe) return "branches";
  if (mnemonic === Mnemonic.Cmp) {
    return memoryBase === Register.R14 && STACK_GUARDS.includes(memoryDisplacement) ? "compares" : "other";
  }
  if (mnemonic === Mnemonic.Nop || mnemonic === Mnemonic.Jb) return "prepares";
  if (![Mnemonic.Mov, Mnemonic.Lea, Mnemonic.Sub].includes(mnemonic)) return "other";
  if (op0Register === Register.R14) return segmentPrefix === Register.FS ? "loadsGoroutine" : "prepares";
  return op0Register === Register.R12 ? "prepares" : "other";
}

function readOpening(module: Module, go: GoFunction): Opening {
  const steps = new Set<Step>();
  let address = go.start;
  while (address < go.end && !steps.has("branches") && !steps.has("other")) {
    address = withInstruction(module.file, address, (it) => {
      steps.add(stepOf(it));
      return Number(it.nextIP);
    });
  }
  const isCalledOldStyle =
    go.isAssembly ||
    steps.has("loadsGoroutine") ||
    module
      .symbols()
      .startingAt(go.start)
      .some((it) => it.name.endsWith(".abi0"));
  return {
    checked: steps.has("compares") && steps.has("branches") ? address : go.start,
    usesRegisters: !isCalledOldStyle,
  };
}

const openings = new WeakMap<GoFunction, Opening>();

export function openingOf(module: Module, go: GoFunction): Opening {
  return cached(openings, go, () => readOpening(module, go));
}

/** Moves a point within the stack check of a Go function to its end. Any other stays. */
export function afterStackCheck(module: Module, point: Point): Point {
  const go = module.goFunctions().at(point.address);
  const checked = go && openingOf(module, go).checked;
  return checked !== undefined && point.address < checked ? { address: checked, view: 0 } : point;
}
