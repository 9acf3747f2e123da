// One of our traces, as GDB is to see it.
//
// GDB infers a frame's pc, and what it collected, from its tracepoint. So each site becomes a tracepoint: the
// first keeps its number, and the others are numbered after the last tracepoint.

import { eachChunk } from "../../../analysis/columns.js";
import { stepCountIn } from "../../../command/gdb-files/command-file.js";
import { REGISTER_NAMES } from "../../../compile/expression/builtins.js";
import { termsOfPlace, wordsAt } from "../../../compile/expression/places.js";
import { attempt, SourceError } from "../../../compile/language/errors.js";
import { nodesOf, type Syntax } from "../../../compile/language/syntax.js";
import { parseExpression } from "../../../compile/language/tracepoint.js";
import { hex } from "../../../model/address.js";
import { type Collection, expressionOf } from "../../../model/collection.js";
import { onceEachInRuns } from "../../../model/memo.js";
import type { Field } from "../../../model/probe.js";
import { hasVaryingPc, type ProbeDescription, type RawSnapshot } from "../../../model/raw-snapshot.js";
import { WORD } from "../../../model/record-layout.js";
import { XMM_WORDS } from "../../../model/registers.js";
import { splitOffset, subterms, type Term } from "../../../model/term.js";
import { NS_A_US, US_A_MS } from "../../../model/time.js";
import type { Value } from "../../../model/value.js";
import type { TraceInfo } from "../../../trace/info.js";
import type { TraceFile } from "../../../trace/trace-file.js";
import { type Machine, machineOver } from "../../../trace/values/machine.js";
import { errors } from "../errors.js";
import {
  type Definition,
  type Experiment,
  type SourceString,
  type TraceStop,
  withDistinctPassCounts,
} from "../format/experiment.js";
import {
  type FrameContents,
  frameConverter,
  type FrameWriter,
  frameWriter,
  MAX_TRACEPOINT_NUMBER,
  type MemoryBlock,
  registersIn,
  type TraceFrame,
  unmaskedAmong,
} from "../format/trace-frame.js";
import { type GdbRegister, maskOf, type Registers, type Slot, slotOf } from "../format/registers.js";

// Says in GDB's words what a probe collected, which is what `tdump` goes by.
//
// GDB checks each action against the program, and gives up a whole trace over one that it could not collect itself.

/**
 * What actions name: only `$args` and `$locals`; also globals, which need no register; also all else that GDB surely
 * resolves; or also what it may refuse.
 */
type NamingLevel = "groups" | "globals" | "sure" | "likely";

const isVariableName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

function isPlainC(node: Syntax): boolean {
  if (node.kind === "binary") return node.operator === "@" && node.right.kind === "integer";
  if (node.kind === "unary") return node.operator === "*";
  return ["name", "member", "index", "integer"].includes(node.kind);
}

const baseOf = (term: Term): string => {
  const { base } = splitOffset(term);
  return base?.op === "register" ? base.register : (base?.op ?? "constant");
};

/** Globals, and the variables of unoptimised code, are found alike by every debugger. */
function isSurelyFound(name: string, { scope }: Collection, level: NamingLevel): boolean {
  const local = [...scope.locals, ...scope.parameters].find((variable) => variable.name === name);
  if (local && level === "globals") return false;
  const { place } = local ?? scope.globals.get(name) ?? {};
  const bases = local ? (baseOf(scope.frameAddress) === "rbp" ? ["rbp", "constant"] : []) : ["constant"];
  return local?.home !== undefined || (place?.kind === "memory" && bases.includes(baseOf(place.address)));
}

/** GDB 13 aborts on an action that takes an element of an array which lies in registers. */
function indexesRegisters(nodes: readonly Syntax[], { scope }: Collection): boolean {
  const isAggregateInRegisters = ({ place, type }: Value): boolean =>
    place.kind !== "memory" && ["array", "struct", "union"].includes(type.kind);
  const names = [...scope.parameters, ...scope.locals].filter(isAggregateInRegisters).map(({ name }) => name);
  return (
    nodes.some(({ kind }) => kind === "index") && nodes.some((it) => it.kind === "name" && names.includes(it.name))
  );
}

function isNamed(text: string, { place }: Value, collection: Collection, level: NamingLevel): boolean {
  const expression = attempt(() => parseExpression(text));
  if (expression instanceof SourceError || /[^ -~]/.test(text)) return false;
  const { tree } = expression;
  if (tree.kind === "dollar") {
    const isState = place.kind === "word" && place.term.op === "state" && isVariableName(tree.name);
    return isState || (level !== "globals" && REGISTER_NAMES.some((name) => name === tree.name));
  }
  const nodes = nodesOf(tree);
  if (level === "groups" || place.kind === "missing" || nodes.some(({ kind }) => kind === "dollar")) return false;
  if (indexesRegisters(nodes, collection)) return false;
  if (level === "likely") return [...subterms(termsOfPlace(place))].every(({ op }) => op !== "atEntry");
  const isPlain = collection.scope.language === "c" ? nodes.every(isPlainC) : tree.kind === "name";
  return isPlain && nodes.every((node) => node.kind !== "name" || isSurelyFound(node.name, collection, level));
}

/** What follows `collect`. A variable that is not named falls to `$args` or `$locals`, which GDB never refuses. */
function gdbNamesOf(collection: Collection, level: NamingLevel): string[] {
  const { collected, scope } = collection;
  const groupOf = (text: string): string[] => [
    ...(scope.parameters.some(({ name }) => name === text) ? ["$args"] : []),
    ...(scope.locals.some(({ name }) => name === text) ? ["$locals"] : []),
  ];
  const isInGroup = (text: string, groups: readonly string[]): boolean => groups.includes(groupOf(text)[0] ?? "");
  const named = collected.flatMap((item) =>
    item.kind === "value" && isNamed(expressionOf(item), item.value, collection, level) ? [expressionOf(item)] : [],
  );
  const groups = [
    ...new Set(collected.map(expressionOf).flatMap((name) => (named.includes(name) ? [] : groupOf(name)))),
  ];
  return [...groups, ...named.filter((name) => !isInGroup(name, groups))];
}

/** GDB is slow to make many tracepoints. Past this, it pays to read the trace once more and see which were hit. */
const FEW_PROBES = 64;

export type ModuleImage = NonNullable<ProbeDescription["image"]>;

interface GdbTracepoint {
  readonly number: number;
  /** Absent where the tracepoint matched nothing. */
  readonly site: ProbeDescription | undefined;
  readonly step: ProbeDescription | undefined;
  readonly stepCount: number;
}

/** GDB takes a frame that is not at its tracepoint's address for a step. */
const isStepToGdb = (probe: ProbeDescription): boolean => probe.kind === "step" || hasVaryingPc(probe);

function stateIn(field: Field): string | undefined {
  const term = "term" in field ? field.term : undefined;
  return term?.op === "state" && isVariableName(term.name) ? term.name : undefined;
}

function stopOf({ stop }: TraceInfo): TraceStop {
  return stop === "buffer-full" || stop === "max-size" ? { kind: "tfull" } : { kind: "tstop", text: stop };
}

export function actionLines({ site, step, stepCount }: GdbTracepoint, level: NamingLevel): string[] {
  const collect = (probe: ProbeDescription | undefined): string[] =>
    probe ? gdbNamesOf(probe.collection, level).map((name) => `collect ${name}`) : [];
  return [...collect(site), ...(step ? [`while-stepping ${stepCount}`, ...collect(step), "end"] : [])];
}

interface Converter {
  readonly contents: FrameContents;
  /** Absent where the frames have no block of registers. */
  readonly registers: Registers | undefined;
  /** Absent where no register can have been masked. */
  readonly unmaskedAt: ((machine: Machine) => Registers) | undefined;
  readonly convert: (frame: RawSnapshot) => TraceFrame;
}

const termsOfVariables = ({ parameters, locals }: Collection["scope"]): Iterable<Term> =>
  subterms([...parameters, ...locals].flatMap(({ place }) => termsOfPlace(place)));

/** The registers of which only some words were collected. `unsound` are those in whose filler GDB would read a variable. */
function partlyCollected({ fields, scope }: Collection): Record<"halved" | "unsound", GdbRegister[]> {
  const held = new Set(fields.map((field) => ("term" in field ? slotOf(field.term) : undefined)));
  const partial = [...registersIn(fields)].filter(({ terms }) => !terms.every((term) => held.has(slotOf(term))));
  if (partial.length === 0) return { halved: [], unsound: [] };
  const read = new Set([...termsOfVariables(scope), ...partial.map(({ terms }) => terms[0]!)].map(slotOf));
  const isSound = ({ terms }: GdbRegister): boolean => terms.map(slotOf).every((it) => held.has(it) || !read.has(it));
  return { halved: partial.filter(isSound), unsound: partial.filter((it) => !isSound(it)) };
}

/** GDB is told of no YMM register, so it would take the rest of a wider vector from the XMM registers that follow. */
function mistakenForLanes({ scope }: Collection): GdbRegister[] {
  return [...termsOfVariables(scope)].flatMap((term) => {
    if (term.op !== "vector" || term.word < XMM_WORDS) return [];
    return slotOf({ ...term, index: term.index + Math.floor(term.word / XMM_WORDS), word: 0 })?.register ?? [];
  });
}

export class GdbRecording {
  readonly tracepoints: GdbTracepoint[] = [];
  readonly images: ModuleImage[];
  /** By their masks: the different sets of registers that frames have. */
  readonly registerSets = new Map<bigint, Registers>();
  /** The vector registers of which some frames have only the lower half. */
  readonly halved = new Set<GdbRegister>();
  readonly #info: TraceInfo;
  readonly #variables: string[];
  readonly #numbers = new Map<ProbeDescription, number>();
  readonly #converters = new Map<ProbeDescription, Converter>();

  constructor(file: TraceFile) {
    this.#info = file.info();
    const probes = file.probes.length > FEW_PROBES ? probesHitIn(file) : file.probes;
    const images = probes.flatMap(({ image }) => image ?? []);
    this.images = [...new Map(images.map((image) => [`${image.bias} ${image.path}`, image])).values()];
    const fields = probes.flatMap(({ collection }) => collection.fields);
    this.#variables = [...new Set(fields.flatMap((field) => stateIn(field) ?? []))];
    this.#number(probes);
    for (const probe of probes) this.#converters.set(probe, this.#converterOf(probe));
  }

  numberOf(probe: ProbeDescription): number {
    return this.#numbers.get(probe)!;
  }

  frameOf(frame: RawSnapshot): TraceFrame {
    return this.#converters.get(frame.probe)!.convert(frame);
  }

  /** Which registers hold a secret differs from frame to frame, so this reads the trace to complete `registerSets`. */
  findMaskedRegisters(file: TraceFile): void {
    if (![...this.#converters.values()].some(({ unmaskedAt }) => unmaskedAt)) return;
    for (const columns of eachChunk(file)) {
      const machine = machineOver(columns);
      for (let row = 0; row < columns.count; row++) {
        const { registers, unmaskedAt } = this.#converters.get(machine.moveTo(row).probe)!;
        const unmasked = unmaskedAt?.(machine);
        if (unmasked && unmasked !== registers) this.registerSets.set(maskOf(unmasked), unmasked);
      }
    }
  }

  /** For the snapshots of any probe. The state variable `maskNumber` is given the mask of a frame's registers. */
  writer(blockSize: number, maskNumber: number | undefined): FrameWriter {
    const writerOf = onceEachInRuns((probe: ProbeDescription) => {
      const { contents, registers, unmaskedAt } = this.#converters.get(probe)!;
      if (!registers || !maskNumber) return frameWriter(contents, blockSize);
      const variablesFor = (set: Registers): Map<number, bigint> => new Map([[maskNumber, maskOf(set)]]);
      const usual = variablesFor(registers);
      const addedVariables = (machine: Machine): Map<number, bigint> => {
        const unmasked = unmaskedAt?.(machine) ?? registers;
        return unmasked === registers ? usual : variablesFor(unmasked);
      };
      return frameWriter({ ...contents, addedVariables }, blockSize);
    });
    return (out, machine) => writerOf(machine.probe)(out, machine);
  }

  experiment(frames: number, levelAt: (image: ModuleImage | undefined) => NamingLevel): Experiment {
    const { started, duration, variables } = this.#info;
    const initialOf = (name: string): bigint => BigInt(variables.find((it) => it.name === name)?.initial ?? 0);
    const definitions = this.tracepoints.map((it) => definitionOf(it, levelAt((it.site ?? it.step)?.image)));
    const startTime = Date.parse(started) * US_A_MS;
    const stopTime = startTime + Math.round(duration / NS_A_US);
    return {
      status: { stop: stopOf(this.#info), frames, created: frames, startTime, stopTime, user: "", notes: "" },
      variables: this.#variables.map((name, at) => ({
        number: at + 1,
        name,
        initial: initialOf(name),
        isBuiltIn: false,
      })),
      definitions: withDistinctPassCounts(definitions),
    };
  }

  #number(probes: readonly ProbeDescription[]): void {
    const { tracepoints } = this.#info;
    const own = tracepoints.map((): ProbeDescription[] => []);
    for (const probe of probes) own[probe.tracepoint - 1]?.push(probe);
    let last = tracepoints.length;
    tracepoints.forEach(({ number: first, spec }, index) => {
      const step = own[index]!.find(isStepToGdb);
      const stepCount = step ? (stepCountIn(spec) ?? 1) : 0;
      const byAddress = new Map<bigint, number>();
      for (const site of own[index]!) {
        if (!isStepToGdb(site) && !byAddress.has(site.address)) {
          const number = byAddress.size === 0 ? first : ++last;
          byAddress.set(site.address, number);
          this.tracepoints[number - 1] = { number, site, step, stepCount };
        }
        this.#numbers.set(site, isStepToGdb(site) ? first : byAddress.get(site.address)!);
      }
      this.tracepoints[first - 1] ??= { number: first, site: undefined, step, stepCount };
    });
    if (last > MAX_TRACEPOINT_NUMBER) throw errors.tooManySites(MAX_TRACEPOINT_NUMBER);
  }

  #converterOf(probe: ProbeDescription): Converter {
    const { fields } = probe.collection;
    const tracepoint = this.numberOf(probe);
    const { spills, misleading } = spillsOf(probe.collection);
    // Where the register that a slot is found from was not collected, its filler serves.
    const known = new Set([...registersIn(fields), ...spills.map(({ slot }) => slot.register)]);
    const { halved, unsound } = partlyCollected(probe.collection);
    for (const register of halved) this.halved.add(register);
    for (const register of [...unsound, ...misleading, ...mistakenForLanes(probe.collection)]) known.delete(register);
    const numbers = fields.map((field) => this.#variables.indexOf(stateIn(field) ?? "") + 1);
    const variables = new Map([...numbers.entries()].filter(([, number]) => number > 0));
    const needsPc = this.tracepoints[tracepoint - 1]!.step !== undefined;
    const addedMemory: FrameContents["addedMemory"] =
      spills.length > 0 ? (machine, registers) => spilledBlocks(spills, machine, registers) : undefined;
    const contents = { tracepoint, fields, variables, needsPc, addedMemory };
    const registers = needsPc || registersIn(fields).size > 1 ? known : undefined;
    if (registers) this.registerSets.set(maskOf(registers), registers);
    const unmaskedAt = registers && probe.collection.masksWords ? unmaskedAmong(registers, fields) : undefined;
    return { contents, registers, unmaskedAt, convert: frameConverter(contents, registers) };
  }
}

function probesHitIn(file: TraceFile): ProbeDescription[] {
  const hit = new Set<number>();
  for (const { count, streamRows, probe } of eachChunk(file))
    for (const row of count > 0 ? streamRows : []) hit.add(probe[row]!);
  return file.probes.filter((_, probe) => hit.has(probe));
}

/** GDB passes over comments. They let tracepin read the file again, with all that GDB cannot be told. */
function commentsOn({ module, image, collection }: ProbeDescription): string[] {
  const place = image ? [`# module ${module}`, `# bias ${hex(image.bias)}`] : [];
  const values = collection.collected.filter(({ kind }) => kind === "value");
  return [...place, ...values.map((item) => `# collect ${expressionOf(item)}`)];
}

function definitionOf(tracepoint: GdbTracepoint, level: NamingLevel): Definition {
  const { number, site, stepCount } = tracepoint;
  const address = site?.address ?? 0n;
  const commands = [...(site ? commentsOn(site) : []), ...actionLines(tracepoint, level)];
  const sources: SourceString[] = [
    { kind: "at", text: `*${hex(address)}` },
    ...commands.map((text): SourceString => ({ kind: "cmd", text })),
  ];
  const unknown = { passCount: 0, options: "", actions: [], stepActions: [], hits: 0, usage: 0 };
  return { number, address, isEnabled: site !== undefined, stepCount, sources, ...unknown };
}

// At the first instruction of unoptimised code, a parameter is in a register while GDB looks for it in the stack slot
// that the prologue is about to fill. So a frame gets that slot, filled already.

/** What is larger was passed on the stack, and stays there. */
const LARGEST_IN_REGISTERS = 4 * WORD;

interface Spill {
  readonly slot: Slot;
  readonly offset: bigint;
  readonly size: number;
  readonly words: readonly Term[];
}

/**
 * Clang's slots are found from rbp, which is still the caller's. With its true value they would lie over the caller's
 * variables, so they are left out. Where memory was collected, rbp is then `misleading`: GDB would find parameters there.
 */
function spillsOf({ scope, fields }: Collection): { spills: Spill[]; misleading: GdbRegister[] } {
  const all = scope.parameters.flatMap(({ home, place, type: { size } }) => {
    const { base, offset = 0n } = home ? splitOffset(home) : {};
    const slot = base && slotOf(base);
    return slot && size <= LARGEST_IN_REGISTERS ? [{ slot, offset, size, words: wordsAt(place, size) }] : [];
  });
  const base = all[0]?.slot.register;
  if (base?.name !== "rbp" || !registersIn(fields).has(base)) return { spills: all, misleading: [] };
  return { spills: [], misleading: fields.every((field) => "term" in field) ? [] : [base] };
}

function spilledBlocks(spills: readonly Spill[], machine: Machine, registers: Buffer): MemoryBlock[] {
  return spills.flatMap(({ slot, offset, size, words }) => {
    const values = words.map((word) => machine.evaluate(word));
    if (!values.every((value) => typeof value === "bigint")) return [];
    const bytes = new Uint8Array(BigUint64Array.from(values).buffer, 0, size);
    return [{ address: registers.readBigUInt64LE(slot.offset) + offset, bytes }];
  });
}
