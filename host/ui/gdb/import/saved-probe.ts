// Describes the frames that GDB collected at one instruction as a probe of ours, and makes its records from them.

import { shapeOf } from "../../../compile/expression/shape.js";
import { INT } from "../../../compile/expression/types.js";
import { attempt, orNothing, SourceError } from "../../../compile/language/errors.js";
import { type Action, parseExpression } from "../../../compile/language/tracepoint.js";
import { usePrinters } from "../../../compile/printers/printers.js";
import { ProbeSite } from "../../../compile/probe/collect.js";
import { follow } from "../../../compile/probe/follow.js";
import { liveAddress, roundUp } from "../../../model/address.js";
import { type Collection, DEFAULT_LIMITS } from "../../../model/collection.js";
import { cached, groupBy } from "../../../model/memo.js";
import type { Field } from "../../../model/probe.js";
import type { ProbeDescription } from "../../../model/raw-snapshot.js";
import { layOut, MAX_SNAPSHOT_BYTES, type RecordLayout, STATUS_FAILED, WORD } from "../../../model/record-layout.js";
import { relocate } from "../../../model/relocation.js";
import { constant, type Term } from "../../../model/term.js";
import { absent, type Scope } from "../../../model/value.js";
import { readStaticSymbols } from "../../../symbols/elf/symbols.js";
import type { Program } from "../../../symbols/program.js";
import { sourceNameOf } from "../../../symbols/resolve/addresses.js";
import { capturesOf } from "../../../trace/captures.js";
import { Machine, NO_COLLECTION } from "../../../trace/values/machine.js";
import type { SavedFrame, SavedLocation, Tfile } from "../format/tfile.js";
import type { MemoryBlock } from "../format/trace-frame.js";
import { REGISTERS, type Slot, slotOf, UNFILLED } from "../format/registers.js";
import { LoadedFiles } from "../loaded-files.js";

/** What a first reading of the file finds of the frames at one instruction. */
export interface FrameSummary {
  readonly location: SavedLocation;
  readonly pc: bigint;
  readonly isStep: boolean;
  /** Zero where the frames have no register block. */
  readonly registerBytes: number;
  /** The most bytes in the first block of memory, in the second, and so on. */
  readonly blockSizes: number[];
}

/** Gives each frame with the summary for its instruction, which is updated as the frames go by. */
export function* summarized(file: Tfile, summaries: Map<string, FrameSummary>): Generator<[SavedFrame, FrameSummary]> {
  const byNumber = groupBy(file.locations, ({ number }) => number);
  const pcOffset = file.offsets.get("rip") ?? Infinity;
  const stepsLeft = new Map<number, number>();
  for (const frame of file.frames()) {
    const { tracepoint, registers, memory } = frame;
    const locations = byNumber.get(tracepoint);
    if (!locations) continue;
    const pc = registers && pcOffset + WORD <= registers.length ? registers.readBigUInt64LE(pcOffset) : undefined;
    const own = locations.find(({ address }) => address === pc);
    const location = own ?? locations[0]!;
    // Without its pc, a step is known only by following a hit.
    const isStep = location.stepCount > 0 && (pc === undefined ? (stepsLeft.get(tracepoint) ?? 0) > 0 : !own);
    stepsLeft.set(tracepoint, isStep ? (stepsLeft.get(tracepoint) ?? 0) - 1 : location.stepCount);
    const found = { location, pc: pc ?? location.address, isStep, registerBytes: registers?.length ?? 0 };
    const key = [tracepoint, found.pc, isStep, found.registerBytes].join();
    const summary = cached(summaries, key, (): FrameSummary => ({ ...found, blockSizes: [] }));
    memory.forEach(({ bytes }, at) => (summary.blockSizes[at] = Math.max(summary.blockSizes[at] ?? 0, bytes.length)));
    yield [frame, summary];
  }
}

// What GDB's actions stand for at one instruction of the program.

const NO_MODULE = "in a library that was not found";

function scopeAt(program: Program, pc: bigint): Scope {
  const isKnown = program.moduleAt(liveAddress(pc)) !== undefined;
  const [site] = (isKnown ? orNothing(() => program.resolve({ kind: "address", address: pc })) : undefined) ?? [];
  const nothing = (): undefined => undefined;
  const names = { global: nothing, type: nothing, errno: () => ({ type: INT, place: absent("not collected") }) };
  return site?.scope() ?? { ...NO_COLLECTION.scope, ...names, pc: constant(pc), entry: undefined };
}

function globalAt(program: Program, address: bigint): string[] {
  const module = program.moduleAt(liveAddress(address));
  const symbols = module ? readStaticSymbols(module.file) : [];
  const symbol = symbols.find(({ kind, start }) => kind === "object" && program.image.live(module!, start) === address);
  return symbol ? [sourceNameOf(symbol.name)] : [];
}

/** The variables at the location's `globals` are collected too, even where no action names them. */
function collectionAt(program: Program, { pc, isStep, location }: FrameSummary, actions: Action[]): Collection {
  const globals = isStep ? [] : location.globals;
  usePrinters(program);
  const site = new ProbeSite({ kind: "address", scope: scopeAt(program, pc) });
  for (const action of actions) {
    const mistake = attempt(() => site.collect(action));
    if (mistake instanceof SourceError)
      site.miss(action, program.moduleAt(liveAddress(pc)) ? mistake.reason : NO_MODULE);
  }
  const { locals, parameters } = site.scope;
  const taken = [...site.keptScope().globals.keys(), ...[...locals, ...parameters].map(({ name }) => name)];
  for (const name of globals.flatMap((address) => globalAt(program, address))) {
    if (!taken.includes(name)) attempt(() => site.collect(parseExpression(name)));
  }
  // A trace keeps only the types that have been looked into.
  for (const item of site.collected) {
    if ("value" in item) follow(site.list, item.value, DEFAULT_LIMITS, MAX_SNAPSHOT_BYTES);
  }
  const { collected, list } = site;
  const collection = { collected, fields: list.fields, scope: site.keptScope(), limits: DEFAULT_LIMITS };
  return relocate(collection, program.image.loaded);
}

/** One more than is shown tells a text that just fits from one that is cut. */
const TEXT_BYTES = DEFAULT_LIMITS.stringSize + 1;

export class SavedProbe {
  readonly description: ProbeDescription;
  readonly #words: ((frame: SavedFrame) => bigint | undefined)[] = [];
  readonly #limits: number[] = [];
  readonly #layout: RecordLayout;
  readonly #files: LoadedFiles;
  /** The `char *` that are collected. */
  readonly #pointers: Term[];

  constructor(file: Tfile, program: Program, summary: FrameSummary, actions: Action[]) {
    const { location, pc, isStep } = summary;
    const collection = collectionAt(program, summary, actions);
    const fields: Field[] = [];
    const hold = (term: Term, read: (frame: SavedFrame) => bigint | undefined): void => {
      fields.push({ kind: "result", term });
      this.#words.push(read);
    };

    for (const term of REGISTERS.flatMap(({ terms }) => terms)) {
      const slot = slotOf(term)!;
      const { register, offset, size } = slot;
      const start = (file.offsets.get(register.name) ?? Infinity) + offset - register.offset;
      if (start + size <= summary.registerBytes) hold(term, ({ registers }) => wordIn(registers!, start, slot));
    }
    const mentions = collection.fields.flatMap((field) => ("term" in field ? [field.term] : []));
    for (const { number, name } of file.variables) {
      const own = mentions.filter((term) => term.op === "state" && term.name === name);
      for (const term of own) hold(term, ({ variables }) => variables.get(number));
    }
    let room = MAX_SNAPSHOT_BYTES - layOut(fields).maxSize;
    const shapes = collection.collected.flatMap((it) => ("value" in it ? [shapeOf(it.value, collection.limits)] : []));
    this.#pointers = shapes.flatMap((shape) => (shape.kind === "text" && shape.pointer ? [shape.pointer] : []));
    // String constants are appended to a frame's memory blocks, so any field may have to hold one.
    const least = this.#pointers.length > 0 ? TEXT_BYTES : 0;
    for (const size of [...summary.blockSizes, ...this.#pointers.map(() => 0)]) {
      const limit = Math.min(roundUp(Math.max(size, least), WORD), (room -= 2 * WORD));
      if (limit < 0) break;
      room -= limit;
      this.#limits.push(limit);
      fields.push({ kind: "span", address: constant(0), length: constant(limit), limit });
    }
    this.#layout = layOut(fields);
    const loaded = program.modules.map((it) => ({ file: it.file, bias: program.image.biasOf(it) }));
    this.#files = new LoadedFiles(undefined, loaded);

    const address = liveAddress(pc);
    const module = program.moduleAt(address);
    this.description = {
      tracepoint: location.number,
      space: 0,
      address,
      kind: isStep ? "step" : "address",
      module: module?.name ?? "",
      ...(module && { image: { path: module.path, bias: program.image.biasOf(module), buildId: module.buildId } }),
      position: program.positionsAt(address)[0] ?? {},
      method: location.isFast ? "jump" : "trap",
      reason: "placed by GDB",
      collection: { ...collection, fields },
    };
  }

  /** Writes the body of a record into zeroed memory, and gives its size. */
  writeBody(frame: SavedFrame, body: Buffer): number {
    const size = this.#write(frame, body);
    const texts = this.#constantTexts(body);
    return texts.length > 0 ? this.#write({ ...frame, memory: [...frame.memory, ...texts] }, body) : size;
  }

  /** GDB collects no string constant, since it can read those from the program. */
  #constantTexts(body: Buffer): MemoryBlock[] {
    if (this.#pointers.length === 0) return [];
    const probe = this.description;
    const captures = capturesOf(probe.collection.fields, this.#layout, body);
    const place = { pc: probe.address, position: probe.position, positionsAt: () => [] };
    const machine = new Machine({ number: 0, time: 0, pid: 0, tid: 0, probe, captures, body, ...place });
    return this.#pointers.flatMap((pointer) => {
      const address = machine.evaluate(pointer);
      const bytes = typeof address === "bigint" && this.#files.constantsAt(address, TEXT_BYTES);
      return bytes ? [{ address, bytes: bytes.subarray(0, bytes.indexOf(0) + 1 || undefined) }] : [];
    });
  }

  #write(frame: SavedFrame, body: Buffer): number {
    let at = 0;
    let tail = this.#layout.fixedSize;
    const put = (word: bigint | undefined, length = 0): void => {
      body.writeBigUInt64LE(word ?? 0n, at);
      body.writeUInt32LE(word === undefined ? STATUS_FAILED : length, at + WORD);
      at += 2 * WORD;
    };
    for (const read of this.#words) put(read(frame));
    this.#limits.forEach((limit, index) => {
      const block = frame.memory[index];
      const bytes = block?.bytes.subarray(0, limit) ?? [];
      put(block?.address, bytes.length);
      body.set(bytes, tail);
      tail += roundUp(bytes.length, WORD);
    });
    return tail;
  }
}

/** Undefined for the filler that tracepin leaves in a register which it did not collect. */
function wordIn(block: Buffer, start: number, { offset, size }: Slot): bigint | undefined {
  const word = size === WORD ? block.readBigUInt64LE(start) : BigInt(block.readUIntLE(start, size));
  return block.compare(UNFILLED, offset, offset + size, start, start + size) === 0 ? undefined : word;
}
