// Describes the frames that GDB collected at one instruction as a probe of ours, and makes its records from them.

import type { Program } from "../../debuginfo/program.js";
import { nowhere } from "../../expression/places.js";
import { INT } from "../../expression/types.js";
import { attempt, SourceError } from "../../language/errors.js";
import type { Action } from "../../language/tracepoint.js";
import { liveAddress, roundUp } from "../../model/address.js";
import { type Collection, DEFAULT_LIMITS } from "../../model/collection.js";
import type { ProbeDescription } from "../../model/frame.js";
import type { Field } from "../../model/probe.js";
import { layOut, MAX_SNAPSHOT_BYTES, STATUS_FAILED, WORD } from "../../model/record-layout.js";
import { constant, type Term } from "../../model/term.js";
import { ProbeSite } from "../../probe/collect.js";
import { follow } from "../../probe/follow.js";
import { NO_COLLECTION } from "../../values/recorded-scope.js";
import { FILLER, REGISTERS, slotOf } from "../format/registers.js";
import { orNothing } from "./loading.js";
import type { SavedFrame, SavedLocation, Tfile } from "./tfile.js";

/** What a first reading of the file finds of the frames at one instruction. */
export interface Survey {
  readonly location: SavedLocation;
  readonly pc: bigint;
  readonly isStep: boolean;
  /** Zero where they have none. */
  readonly registerBytes: number;
  /** The most bytes in the first block of memory, in the second, and so on. */
  readonly blockSizes: number[];
}

const NO_ERRNO = { type: INT, place: nowhere("not collected") };

function collectionAt(program: Program, { pc }: Survey, actions: readonly Action[]): Collection {
  const isKnown = program.moduleAt(liveAddress(pc)) !== undefined;
  const [found] = (isKnown ? orNothing(() => program.resolve({ kind: "address", address: pc })) : undefined) ?? [];
  const nothing = (): undefined => undefined;
  const bare = { ...NO_COLLECTION.scope, pc: liveAddress(pc), entry: undefined, global: nothing, type: nothing };
  const site = new ProbeSite({ kind: "address", scope: found?.scope() ?? { ...bare, errno: () => NO_ERRNO } });
  for (const action of actions) {
    const mistake = attempt(() => site.collect(action));
    if (mistake instanceof SourceError) site.miss(action, mistake.reason);
  }
  // A trace keeps only the types that have been looked into.
  for (const item of site.collected) if ("value" in item) follow(site.list, item.value, DEFAULT_LIMITS, MAX_SNAPSHOT_BYTES);
  return { collected: site.collected, fields: site.list.fields, scope: site.keptScope(), limits: DEFAULT_LIMITS };
}

export class SavedProbe {
  readonly description: ProbeDescription;
  readonly #words: ((frame: SavedFrame) => bigint | undefined)[] = [];
  readonly #limits: number[] = [];
  readonly #fixedSize: number;

  constructor(file: Tfile, program: Program, survey: Survey, actions: readonly Action[]) {
    const { location, pc, isStep } = survey;
    const collection = collectionAt(program, survey, actions);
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
    for (const [number, name] of file.variables) {
      const own = mentions.filter((term) => term.op === "state" && term.name === name);
      for (const term of own) hold(term, ({ variables }) => variables.get(number));
    }
    let room = MAX_SNAPSHOT_BYTES - layOut(fields).maxSize;
    for (const size of survey.blockSizes) {
      const limit = Math.min(roundUp(size, WORD), (room -= 2 * WORD));
      if (limit < 0) break;
      room -= limit;
      this.#limits.push(limit);
      fields.push({ kind: "span", address: constant(0), length: constant(limit), limit });
    }
    this.#fixedSize = layOut(fields).fixedSize;

    const address = liveAddress(pc);
    const module = program.moduleAt(address);
    this.description = {
      ...{ tracepoint: location.number, space: 0, address, kind: isStep ? "step" : "address" },
      module: module?.name ?? "",
      ...(module && { image: { path: module.path, bias: module.bias, buildId: module.buildId } }),
      position: program.positionsAt(address)[0] ?? {},
      method: location.isFast ? "jump" : "trap",
      reason: "placed by GDB",
      collection: { ...collection, fields },
    };
  }

  /** Writes the body of a record into zeroed memory, and gives its size. */
  writeBody(frame: SavedFrame, body: Buffer): number {
    let at = 0;
    let tail = this.#fixedSize;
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
