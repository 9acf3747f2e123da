// A plan is all that a run does to the processes of one program: the probes, and the patches that lead to them. It is plain
// data, which `v8.serialize` can write. Its addresses are those of the modules' files, so it fits any process that has
// loaded the same files, wherever they lie.

import type { RUNTIME_SYMBOLS } from "../generated/runtime-symbols.js";
import type { LiveAddress, Range } from "./address.js";
import type { Collection } from "./collection.js";
import type { SiteKind, SourcePosition } from "./location.js";
import type { EntryProgram, ProbeProgram } from "./probe.js";
import type { PatchMethod } from "./raw-snapshot.js";
import type { GeneralRegister } from "./registers.js";
import type { Term } from "./term.js";

export type RuntimeSymbol = keyof typeof RUNTIME_SYMBOLS;

/** The signals that the guard must take for hits: none, those of bad pointers, or SIGTRAP too. */
export type GuardLevel = "none" | "faults" | "traps";

export interface Plan {
  readonly probes: readonly PlannedProbe[];
  /** Those that get patches. */
  readonly modules: readonly ModulePlan[];
  readonly breakpoints: readonly OneShotBreakpoints[];
  readonly guard: GuardLevel;
  /** Its libraries have code that the guard must hook and cannot, so the run must leave before they run. */
  readonly defeatsGuard: boolean;
  /** Those with a probe that `holdsCodeAddresses`. This and the next spare a run from reading a stored plan's values and types. */
  readonly modulesWithStacks: readonly string[];
  readonly showsCodePointers: boolean;
  /** Absent in a plan for libraries that are loaded later. */
  readonly program?: ProgramFacts | undefined;
  /** The plan fits only a process whose loader has made the same choices. */
  readonly bindings: readonly Binding[];
  readonly warnings: readonly string[];
  /** Where it is kept in the cache: a name that no other plan has. */
  readonly storedAs?: string | undefined;
}

/** A program or a library, where one process has it. */
export interface LoadedModule {
  /** Names the file and its version. Plans and terms refer to the module by this. */
  readonly key: string;
  /** With its device. Unlike the key, it stays the same when a loaded file is touched or renamed. */
  readonly inode: string;
  readonly name: string;
  /** As the process sees it. */
  readonly path: string;
  readonly buildId: string | undefined;
  readonly bias: bigint;
  readonly range: Range<LiveAddress>;
}

/** An address as the file of the module with this key states it. */
export interface ModuleAddress {
  readonly module: string;
  readonly address: number;
}

/** A slot of a global offset table, and what the loader had put there. `target` is absent for a word in no module. */
export interface Binding {
  readonly slot: ModuleAddress;
  /** No slot was filled, so `slot` is an IFUNC's resolver, and `target` what it gave. */
  readonly isResolver?: boolean | undefined;
  readonly target?: ModuleAddress | undefined;
}

/** The offsets of two words in a thread control block that nothing uses. A hit parks registers there. */
export interface ThreadScratch {
  readonly rax: number;
  readonly flags: number;
  /** Where the C library keeps the thread's id, in the same block. */
  readonly tid?: number;
}

/** What the runtime must be told of the program's C library, loader and unwind data. */
export interface ProgramFacts {
  /** Absent where the layout of thread control blocks is not known. */
  readonly scratch: ThreadScratch | undefined;
  /** Go makes the thread control blocks itself. */
  readonly hasGoThreads: boolean;
  /** `r_state` of the loader's `struct r_debug`. */
  readonly loaderState: ModuleAddress | undefined;
  /** By module: the address of its `.eh_frame_hdr`, or where it has none, each function's start and its description. */
  readonly unwindIndexes: ReadonlyMap<string, number | readonly number[]>;
  /** By module: unwind data that is not loaded with it. Such a module's index above is a list. */
  readonly copiedFrames: ReadonlyMap<string, CopiedFrames>;
}

/** Entries in the form of `.eh_frame`. Each description holds its function's start as a whole address of the file. */
export interface CopiedFrames {
  readonly bytes: Uint8Array;
  /** `offset` is that of the function's description in `bytes`. */
  readonly functions: readonly { readonly start: number; readonly end: number; readonly offset: number }[];
}

// ---- Probes.

/** One instruction that a location stands for. */
export interface PlannedSite extends ModuleAddress {
  readonly kind: SiteKind;
  readonly position: SourcePosition;
  /** The instruction before which its code runs. Absent where its hits come as signals. */
  readonly hookedAt: number | undefined;
  readonly isGo: boolean;
  readonly frameAddress: Term;
  /** The function whose entry keeps registers for this site, where it needs any. */
  readonly functionEntry: number | undefined;
}

/** The start of a call whose returns are traced. All of those share one. */
export interface PlannedEntryProbe extends PlannedSite {
  readonly program: EntryProgram;
  readonly when: Term | undefined;
  /** Tells a thread's open calls apart. */
  readonly callKey: Term;
}

export interface PlannedReturn {
  readonly entryProbe: PlannedEntryProbe;
  readonly callKey: Term;
  /** Other code leads here too, so it is a hit only where its call is known to be open. */
  readonly isShared: boolean;
  /** It is a jump, and the hit is when the callee returns. */
  readonly isTailCall: boolean;
  /** It is never a hit: a call that is still open here was abandoned. */
  readonly abandons: boolean;
}

/** One tracepoint at one site. */
export interface PlannedProbe extends PlannedSite {
  readonly tracepoint: number;
  readonly method: PatchMethod;
  readonly reason: string;
  readonly program: ProbeProgram;
  readonly collection: Collection;
  readonly every: number | undefined;
  readonly limit: number | undefined;
  /** What only some kinds of probe have. A glob has tens of thousands that have none of it. */
  readonly extras: ProbeExtras | undefined;
}

export interface ProbeExtras {
  readonly ending?: PlannedReturn | undefined;
  /** The address of a 16-bit counter, by which the program is told that the site is traced. */
  readonly semaphore?: number | undefined;
  /** Of a watch: how many bytes, from its `address`. */
  readonly watchedSize?: number | undefined;
  /** Its hits may be at any instruction, so `address` is none of the code's. */
  readonly hasVaryingPc?: boolean | undefined;
  /** How many instructions are stepped after a hit. */
  readonly stepCount?: number | undefined;
  /** Of a step: the probe whose hit it follows. */
  readonly after?: PlannedProbe | undefined;
}

// ---- Patches.

export interface ModulePlan {
  readonly module: string;
  /** In rising order. */
  readonly patches: readonly PlannedPatch[];
  /** The bytes that the patches replace or displace. */
  readonly originalCode: Uint8Array;
  /** By the function's address: the registers that its entry keeps for sites further in. */
  readonly entries: ReadonlyMap<number, { readonly hookedAt: number; readonly values: readonly Term[] }>;
  /** Functions at whose entry a routine of the runtime is called. */
  readonly notices: readonly { readonly hookedAt: number; readonly routine: RuntimeSymbol }[];
  /** The `syscall` instructions that the runtime must see first. */
  readonly systemCalls: readonly number[];
  /** Instructions just after system calls, which may have changed watched memory. */
  readonly watchChecks: readonly number[];
  readonly restorerTests: readonly RestorerTest[];
  readonly tailCallHooks: readonly (TailCallHook & { readonly hookedAt: number })[];
}

/** An unwinder's comparison of the code that `base` points to with the code that signal handlers return into. */
export interface RestorerTest {
  readonly hookedAt: number;
  /** The instruction after it. */
  readonly next: number;
  readonly base: GeneralRegister;
}

/**
 * What a function's edge does for the calls that jumped to it. `pass` is a jump that is followed, and `leave` one that is not.
 * `number` is at a stub of the procedure linkage table.
 */
export interface TailCallHook {
  readonly role: "arrive" | "pass" | "return" | "leave" | "number";
  readonly when?: Term | undefined;
}

/** A run of instructions that moves to a trampoline. */
export interface PlannedPatch {
  readonly instructions: readonly DisplacedInstruction[];
  /** Where their bytes start in `originalCode`. Those of the island follow. */
  readonly codeOffset: number;
  readonly method: PatchMethod;
  /** Where there is room only for a short jump: the place nearby that holds the whole one. */
  readonly island: number | undefined;
  /** Other patches go through it, so it cannot be undone alone. */
  readonly isShared: boolean;
}

export interface DisplacedInstruction {
  readonly address: number;
  readonly length: number;
  /** Its bytes do the same at any address. */
  readonly isPortable: boolean;
  /** It is a jump, a call or a return, so the trampoline ends with it. */
  readonly leaves: boolean;
  /** Of a branch back to its function's start: the instruction whose code for calls it is to skip. */
  readonly loopsTo: number | undefined;
}

/** Traps that go off once, and say only that their instruction was reached. They need no trampoline and no probe. */
export interface OneShotBreakpoints {
  readonly module: string;
  /** From the start of the module's range, in rising order. */
  readonly offsets: Uint32Array;
  /** The program's byte at each. Where that is given as `int3`, none is set. */
  readonly originals: Uint8Array;
  /** The module's code, as its file has it. */
  readonly texts: readonly { readonly address: number; readonly size: number; readonly crc32: number }[];
  /** Each has a bit in the shared buffer, and theirs start with this one. */
  readonly firstBit: number;
  /** It is set once they are in any process. Until then a bit that is clear says nothing. */
  readonly laidBit: number;
  /** It is set if a process has forbidden changes to the code, and so has had to drop them all. */
  readonly droppedBit: number;
}

export interface CallRules {
  readonly entry: number;
  readonly exit: number;
  readonly hasCondition: boolean;
}
