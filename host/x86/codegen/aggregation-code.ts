// Finds a thread's row for a key, and adds to it. native/runtime/aggregations.c makes the rows.

import { ROW, TABLES, THREAD_MEMORY, TOTALS } from "../../generated/layout.js";
import { advance } from "../../model/address.js";
import { HALF_WORD, WORD } from "../../model/record-layout.js";
import type { Aggregator } from "../../model/statement.js";
import { type Assembler, Label } from "./assembler.js";
import { type Emitter, type HitFrame, MEMORY_REGISTER, TAIL_REGISTER } from "./hit-frame.js";
import { at, eax, ecx, indexed, type Memory, rax, rcx, rdx } from "./operands.js";

/** These two take turns in the tail register, once the key is whole. The first has what offsets in the tables count from. */
const TABLES_REGISTER = TAIL_REGISTER;
const TOTALS_REGISTER = TAIL_REGISTER;

const own = (offset: number): Memory => at(MEMORY_REGISTER, offset, 32);
const total = (offset: number, word = 0): Memory => at(TOTALS_REGISTER, offset + word * WORD);

const TOTALS_SIZES: Record<Aggregator, number> = {
  count: TOTALS.sum,
  min: TOTALS.squares,
  max: TOTALS.squares,
  sum: TOTALS.squares,
  squares: TOTALS.size,
};

export interface Aggregating {
  /** Where the key is in the thread's memory. */
  readonly key: number;
  /** Undefined where that varies, and the key ends at the tail register. */
  readonly words: number | undefined;
  /** The key's first word, where that is a constant and is yet to be stored. */
  readonly first: bigint | undefined;
  readonly aggregator: Aggregator;
  readonly value: Emitter;
}

type FixedKey = Pick<Aggregating, "key" | "first"> & { readonly words: number };

/** Odd, with its bits well mixed. */
const MIXER = 0x9e3779b97f4a7c15n;

/** Into eax. The key's last word goes through rdx: it was just worked out, and may still be in rax. */
function emitHash(code: Assembler, { key, words, first }: FixedKey): void {
  const part = (word: number): Memory => at(MEMORY_REGISTER, key + word * WORD);
  const start = first === undefined ? 0 : 1;
  if (start < words) code.mov(rdx, part(words - 1));
  code.mov(eax, BigInt.asUintN(rax.bits, (first ?? 0n) * MIXER) >> BigInt(eax.bits));
  for (let word = start; word < words; word++) code.emit("Crc32_r64_rm64", rax, word === words - 1 ? rdx : part(word));
}

/** The processor may load the epoch before this store is seen. The host allows time for that. */
function beginAggregating(code: Assembler): void {
  code.mov(own(THREAD_MEMORY.is_aggregating), 1);
}

/** Two keys with one first word have one length, so no length is compared. */
function emitSearch(frame: HitFrame, sought: FixedKey, size: number, dropped: Label): void {
  const { code } = frame;
  const { key, words, first } = sought;
  const [search, found] = [new Label(), new Label()];
  const absent = frame.aside(() => {
    const start = frame.addressOf(at(MEMORY_REGISTER, key));
    frame.call("add_aggregation_row", MEMORY_REGISTER, start, words, () => emitHash(code, sought), size);
    code.mov(TOTALS_REGISTER, rax);
    code.test(rax, rax);
    code.jumpIf("ne", found);
    code.jmp(dropped);
  });
  const next = frame.aside(() => {
    code.add(eax, 1);
    code.jmp(search);
  });
  emitHash(code, sought);
  if (first !== undefined) {
    code.mov(rcx, first);
    code.mov(at(MEMORY_REGISTER, key), rcx);
  }
  beginAggregating(code);
  code.mov(TABLES_REGISTER, advance(frame.surroundings.tables, TABLES.size));
  code.mov(ecx, at(TABLES_REGISTER, TABLES.epoch - TABLES.size, 32));
  code.cmp(own(THREAD_MEMORY.epoch), ecx);
  code.jumpIf("ne", absent);
  code.bind(search);
  code.and(eax, own(THREAD_MEMORY.mask));
  code.mov(ecx, own(THREAD_MEMORY.slots));
  code.add(rcx, TABLES_REGISTER);
  code.mov(ecx, indexed(rcx, rax, HALF_WORD, 32));
  code.test(ecx, ecx);
  code.jumpIf("e", absent);
  code.add(rcx, TABLES_REGISTER);
  for (let word = 0; word < words; word++) {
    code.mov(rdx, at(MEMORY_REGISTER, key + word * WORD));
    code.cmp(rdx, at(rcx, ROW.size + word * WORD));
    code.jumpIf("ne", next);
  }
  code.lea(TOTALS_REGISTER, at(rcx, ROW.size + words * WORD));
  code.bind(found);
}

/** From the value in rax. */
function emitExtreme(code: Assembler, aggregator: "min" | "max"): void {
  const [isBetter, done] = [new Label(), new Label()];
  code.cmp(total(TOTALS.count), 0);
  code.jumpIf("e", isBetter);
  code.cmp(rax, total(TOTALS.sum));
  code.jumpIf(aggregator === "max" ? "le" : "ge", done);
  code.bind(isBetter);
  code.mov(total(TOTALS.sum), rax);
  code.bind(done);
}

/** From the value in rax. */
function emitSums(code: Assembler, withSquares: boolean): void {
  code.emit("Cqo");
  code.add(total(TOTALS.sum), rax);
  code.emit("Adc_rm64_r64", total(TOTALS.sum, 1), rdx);
  if (!withSquares) return;
  code.emit("Imul_rm64", rax);
  code.add(total(TOTALS.squares), rax);
  code.emit("Adc_rm64_r64", total(TOTALS.squares, 1), rdx);
  code.emit("Adc_rm64_imm32", total(TOTALS.squares, 2), 0);
}

export function emitAggregating(frame: HitFrame, { key, words, first, aggregator, value }: Aggregating): void {
  const { code } = frame;
  const done = new Label();
  const size = TOTALS_SIZES[aggregator];
  if (words === undefined) {
    beginAggregating(code);
    frame.call("find_aggregation_row", MEMORY_REGISTER, frame.addressOf(at(MEMORY_REGISTER, key)), TAIL_REGISTER, size);
    code.mov(TOTALS_REGISTER, rax);
    code.test(rax, rax);
    code.jumpIf("e", done);
  } else {
    emitSearch(frame, { key, words, first }, size, done);
  }
  if (aggregator !== "count") value();
  if (aggregator === "min" || aggregator === "max") emitExtreme(code, aggregator);
  else if (aggregator !== "count") emitSums(code, aggregator === "squares");
  // Last, so that the host passes over the row of a thread that was killed before its first value.
  code.add(total(TOTALS.count), 1);
  code.bind(done);
  code.mov(own(THREAD_MEMORY.is_aggregating), 0);
}
