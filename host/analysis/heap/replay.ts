// Plays the records of a heap trace into a ledger.

import type { TraceFile } from "../../trace/trace-file.js";
import type { Columns } from "../columns.js";
import { noBlock } from "./blocks.js";
import { type HeldMemory, pageAbove } from "./held-memory.js";
import { Ledger } from "./ledger.js";
import { type HeapThread, ProcessHeap } from "./process-heap.js";
import { type HeapProbe, heapProbesOf, signedNumber, statusIn } from "./records.js";

const PROT_WRITE = 2;

interface Place {
  readonly pid: number;
  readonly tid: number;
  readonly heap: ProcessHeap;
  readonly thread: HeapThread;
}

function changeMemory(memory: HeldMemory, columns: Columns, row: number, probe: HeapProbe): void {
  const [first = NaN, second = NaN, third = NaN] = probe.arguments.map((slot) => signedNumber(columns, row, slot));
  const result = signedNumber(columns, row, probe.result);
  const isWritable = (third & PROT_WRITE) !== 0;
  const end = pageAbove(first + second);
  if (probe.role === "unmap") memory.giveUp(first, end);
  else if (probe.role === "discard") memory.offer(first, end);
  else if (probe.role === "protect") {
    if (statusIn(columns, row, probe) === 0 && isWritable && !memory.holdsAnyOf(first, end)) memory.offer(first, end);
  } else if (result < 0) return;
  else if (probe.role === "remap") memory.offer(result, pageAbove(result + third));
  else if (probe.role === "map") memory[isWritable ? "offer" : "giveUp"](result, pageAbove(result + second));
  else if (first > 0) memory.offer(result, result + first);
  else memory.giveUp(result + first, result);
}

export class HeapReplay {
  readonly ledger = new Ledger();
  readonly #probes: readonly (HeapProbe | undefined)[];
  readonly #heaps = new Map<number, ProcessHeap>();
  readonly #block = noBlock();
  #last: Place | undefined;

  constructor(file: TraceFile) {
    this.#probes = heapProbesOf(file);
  }

  take(columns: Columns, row: number): void {
    const probe = this.#probes[columns.probe[row]!];
    if (!probe || (probe.hasReturned && columns.number(row, probe.hasReturned) === 0)) return;
    const pid = columns.pid[row]!;
    this.ledger.time = columns.time[row]!;
    const { heap, thread } = this.#placeOf(pid, columns.tid[row]!, probe.space);
    switch (probe.role) {
      case "allocate":
      case "endMove":
        return this.#allocate(heap, thread, columns, row, probe);
      case "release":
        return heap.release(thread, columns.number(row, probe.arguments[0]));
      case "beginMove":
        return heap.beginMove(thread, columns.number(row, probe.arguments[0]));
      case "askNothing":
        return void (thread.asksNothing = true);
      case "exit":
        return this.#endProcess(pid);
      default: {
        const before = heap.memory.bytes;
        changeMemory(heap.memory, columns, row, probe);
        this.ledger.held += heap.memory.bytes - before;
      }
    }
  }

  finish(): void {
    for (const pid of this.#heaps.keys()) this.#endProcess(pid);
  }

  #allocate(heap: ProcessHeap, thread: HeapThread, columns: Columns, row: number, probe: HeapProbe): void {
    const { ledger } = this;
    const block = this.#block;
    block.size = 1;
    for (const factor of probe.size) block.size *= columns.number(row, factor);
    const hasFailed = probe.stored !== undefined && statusIn(columns, row, probe) !== 0;
    block.address = hasFailed ? 0 : columns.number(row, probe.stored ?? probe.result);
    // The call began before the run.
    if (Number.isNaN(block.size + block.address)) return;
    const isMove = probe.role === "endMove";
    // A request for nothing may rightly get nothing, and then realloc has released the block.
    if (block.address === 0 && block.size === 0) return isMove ? heap.endMove(thread) : undefined;
    const path = ledger.paths.byStack.get(columns, row);
    const start = ledger.time - columns.number(row, probe.duration);
    if (block.address === 0) {
      if (isMove) heap.cancelMove(thread);
      return heap.fail(thread, path, start);
    }
    if (isMove) heap.endMove(thread);
    block.time = ledger.time;
    block.path = path.index;
    heap.allocate(thread, block, start);
  }

  #placeOf(pid: number, tid: number, space: number): Place {
    const last = this.#last;
    if (last?.tid === tid && last.pid === pid && last.heap.space === space) return last;
    // It has started another program.
    if (this.#heaps.get(pid)?.space !== space) {
      this.#endProcess(pid);
      this.#heaps.set(pid, new ProcessHeap(this.ledger, space));
    }
    const heap = this.#heaps.get(pid)!;
    return (this.#last = { pid, tid, heap, thread: heap.thread(tid) });
  }

  #endProcess(pid: number): void {
    this.#heaps.get(pid)?.end();
    this.#heaps.delete(pid);
    this.#last = undefined;
  }
}
