// Describes the frames that GDB collected at one instruction as a probe of ours, and makes its records from them.

import { shapeOf } from "../../../compile/expression/shape.js";
import type { Action } from "../../../compile/language/tracepoint.js";
import { liveAddress, roundUp } from "../../../model/address.js";
import { DEFAULT_LIMITS } from "../../../model/collection.js";
import type { Field } from "../../../model/probe.js";
import type { ProbeDescription } from "../../../model/raw-snapshot.js";
import { layOut, MAX_SNAPSHOT_BYTES, type RecordLayout, STATUS_FAILED, WORD } from "../../../model/record-layout.js";
import { constant, type Term } from "../../../model/term.js";
import type { Program } from "../../../symbols/program.js";
import { capturesOf } from "../../../trace/captures.js";
import { Machine } from "../../../trace/values/machine.js";
import { FILLER, REGISTERS, slotOf } from "../format/registers.js";
import type { MemoryBlock } from "../format/trace-frame.js";
import { LoadedFiles } from "../loaded-files.js";
import { collectionAt } from "./collection.js";
import type { Survey } from "./frame-summary.js";
import type { SavedFrame, Tfile } from "./tfile.js";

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

  constructor(file: Tfile, program: Program, survey: Survey, actions: readonly Action[]) {
    const { location, pc, isStep } = survey;
    const collection = collectionAt(program, pc, actions, isStep ? [] : location.globals);
    const fields: Field[] = [];
    const hold = (term: Term, read: (frame: SavedFrame) => bigint | undefined): void => {
      fields.push({ kind: "result", term });
      this.#words.push(read);
    };

    for (const term of REGISTERS.flatMap(({ terms }) => terms)) {
      const { register, offset, size } = slotOf(term)!;
      const start = (file.offsets.get(register.name) ?? Infinity) + offset - register.offset;
      if (start + size <= survey.registerBytes) hold(term, ({ registers }) => wordIn(registers!, start, size));
    }
    const mentions = collection.fields.flatMap((field) => ("term" in field ? [field.term] : []));
    for (const { number, name } of file.variables) {
      const own = mentions.filter((term) => term.op === "state" && term.name === name);
      for (const term of own) hold(term, ({ variables }) => variables.get(number));
    }
    let room = MAX_SNAPSHOT_BYTES - layOut(fields).maxSize;
    const shapes = collection.collected.flatMap((it) => ("value" in it ? [shapeOf(it.value, collection.limits)] : []));
    this.#pointers = shapes.flatMap((shape) => (shape.kind === "text" && shape.pointer ? [shape.pointer] : []));
    // Texts follow a frame's own blocks, so any place may get one.
    const least = this.#pointers.length > 0 ? TEXT_BYTES : 0;
    for (const size of [...survey.blockSizes, ...this.#pointers.map(() => 0)]) {
      const limit = Math.min(roundUp(Math.max(size, least), WORD), (room -= 2 * WORD));
      if (limit < 0) break;
      room -= limit;
      this.#limits.push(limit);
      fields.push({ kind: "span", address: constant(0), length: constant(limit), limit });
    }
    this.#layout = layOut(fields);
    this.#files = new LoadedFiles(
      undefined,
      program.modules.map((it) => ({ file: it.file, bias: program.image.biasOf(it) })),
    );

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
    const machine = new Machine({ number: 0, time: 0, pid: 0, tid: 0, probe, captures, ...place });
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

const UNFILLED = Buffer.alloc(WORD, FILLER);

/** Undefined for the filler that tracepin leaves in a register which it did not collect. */
function wordIn(block: Buffer, start: number, size: number): bigint | undefined {
  const word = size === WORD ? block.readBigUInt64LE(start) : BigInt(block.readUIntLE(start, size));
  return block.compare(UNFILLED, 0, size, start, start + size) === 0 ? undefined : word;
}
