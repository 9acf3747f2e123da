// All that other folders know of the processor. They speak of instructions and terms, and never of opcodes.

// Registers and the calling convention.
export { ABI, REGISTER } from "./abi.js";
export { DEBUG_REGISTERS, debugRegistersFor, type WatchedBytes } from "./abi.js";

// Reading code: instructions, control flow, and what they do to registers and the stack.
export { type Approach, waysInto } from "./approaches.js";
export { jumpTarget } from "./branch-terms.js";
export { endOf, Instruction, instructionAt, instructionsIn, leaves, summarize } from "./decode.js";
export { FlowGraph, successorsOf } from "./flow-graph.js";
export { findFunctionReferences, type FunctionReference } from "./function-references.js";
export { SYSCALL_BYTES } from "./function-ranges.js";
export { endsOfWordStores, findMuslTidOffset, goStackCheck, isMuslCode, threadPointerOffset } from "./idioms.js";
export { readJumpTables } from "./jump-tables.js";
export { type FunctionCode, indexOfInstruction, ModuleCode } from "./module-code.js";
export { type Operation, operationsIn } from "./operations.js";
export { FunctionFlow } from "./register-origins.js";
export { liveRegisters, registersWrittenIn } from "./register-use.js";
export { findRestorers, findRestorerTests } from "./restorers.js";
export { throughRetpolines } from "./retpolines.js";
export { isSigreturn } from "./abi.js";
export { destinationOf, entrancesOf, findBranchesTo, findSlotCalls, type SlotCall } from "./slot-calls.js";
export { findSavedSlots, followsCall, frameSize, type FrameStore, prologueStores } from "./stack-analysis.js";
export { conditionOf, lowHalf } from "./step-terms.js";
export { survivingNumber } from "./surviving-number.js";
export { findSystemCalls, leavesSignalsAlone, type SystemCallInstruction } from "./system-call-sites.js";
export { pointerUses, registersLeftIn } from "./value-flow.js";
export { type MemoryAccess, type Tracked, ValueTracking } from "./value-tracking.js";
export { findWatchedCalls, type WatchedCall } from "./watched-calls.js";

// Choosing the patches of a plan.
export { entryValuesIn } from "./frame-access.js";
export {
  type Method,
  type Outcome,
  planPatches,
  spansOf,
  whyNoInstruction,
  type PatchRequest,
} from "./plan-patches.js";
export { TRAP_BYTE } from "./regions.js";

// Generating a plan's code for one process.
export type { Surroundings } from "./codegen/hit-frame.js";
export { PRESENT_STACK, ThreadStack } from "./codegen/hit-stack.js";
export type { ProbeAtSite } from "./codegen/hit.js";
export { generateCode, type Loading } from "./codegen/module-code.js";
export { callSizeOf, FRAME_AT_EDGE } from "./codegen/open-calls.js";
export type { Throttle } from "./codegen/adaptive-sampling.js";
export { type Exits, type GeneratedCode, linkCode, linkPatch, type PatchColumns, type Points } from "./codegen/link.js";
export { scaledTickRate, TICK_RATE_SCALE, ticksIn } from "./codegen/time.js";
