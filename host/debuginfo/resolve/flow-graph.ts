import iced = require("iced-x86");
import { cached, RecentCache } from "../../model/memo.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { instructionsIn } from "../instructions.js";
import type { Module } from "../module.js";
import { fileAddress } from "../../model/address.js";

type Edges = ReadonlyMap<number, readonly number[]>;

interface Code {
  readonly edges: Edges;
  readonly computed: readonly number[];
  readonly nops: ReadonlySet<number>;
}

/** A call may throw to any landing pad. Computed jumps are listed apart, and have no edges. */
function readEdges(module: Module, outer: FunctionCopy): Code {
  const { FlowControl, Mnemonic } = iced;
  const pads = outer.ranges
    .flatMap(({ start, end }) => module.code().landingPads({ start: fileAddress(start), end: fileAddress(end) }))
    .map(Number);
  const edges = new Map<number, number[]>();
  const computed: number[] = [];
  const nops = new Set<number>();
  for (const range of outer.ranges) {
    for (const instruction of instructionsIn(module.file, range)) {
      const [address, flow] = [Number(instruction.ip), instruction.flowControl];
      const next = address + instruction.length;
      if (instruction.mnemonic === Mnemonic.Nop) nops.add(address);
      if (flow === FlowControl.IndirectBranch) computed.push(address);
      else if (flow === FlowControl.Return || flow === FlowControl.Exception) edges.set(address, []);
      else if (flow === FlowControl.UnconditionalBranch) edges.set(address, [Number(instruction.nearBranchTarget)]);
      else if (flow === FlowControl.ConditionalBranch) edges.set(address, [next, Number(instruction.nearBranchTarget)]);
      else edges.set(address, flow === FlowControl.Next ? [next] : [next, ...pads]);
    }
  }
  return { edges, computed, nops };
}

/** Leads each computed jump to all the code that nothing but padding leads to. */
function withGuesses({ edges, computed, nops }: Code, entry: number): Edges {
  const led = new Set([entry]);
  for (const [address, targets] of edges) {
    if (led.has(address) || !nops.has(address)) targets.forEach((it) => led.add(it));
  }
  const cases = [...edges.keys()].filter((it) => !led.has(it) && !nops.has(it));
  return new Map([...edges, ...computed.map((it) => [it, cases] as const)]);
}

/** Each instruction before those that it leads to, except round a loop. */
function reversePostorder(edges: Edges, entry: number): number[] {
  const finished: number[] = [];
  const seen = new Set([entry]);
  const path = [entry];
  for (let top = path.at(-1); top !== undefined; top = path.at(-1)) {
    const next = edges.get(top)?.find((it) => edges.has(it) && !seen.has(it));
    if (next === undefined) finished.push(path.pop() as number);
    else path.push(next);
    if (next !== undefined) seen.add(next);
  }
  return finished.reverse();
}

/** How control passes between the instructions of one function. A node is an instruction's place in reverse postorder. */
export class FlowGraph {
  readonly #nodes: ReadonlyMap<number, number>;
  readonly #addresses: readonly number[];
  readonly #successors: readonly (readonly number[])[];
  /** For each node, the nearest one that every way to it passes. */
  readonly #dominators: (number | undefined)[] = [0];

  /** Undefined where a computed jump hides some of the edges. */
  static of(module: Module, outer: FunctionCopy): FlowGraph | undefined {
    const { edges, computed } = readEdges(module, outer);
    return outer.entry && computed.length === 0 ? new FlowGraph(edges, outer.entry.address) : undefined;
  }

  /** With a guess at where computed jumps go, which is good enough to find loops but not dominators. */
  static guessed(module: Module, outer: FunctionCopy): FlowGraph | undefined {
    const entry = outer.entry?.address;
    return entry === undefined ? undefined : new FlowGraph(withGuesses(readEdges(module, outer), entry), entry);
  }

  private constructor(edges: Edges, entry: number) {
    const order = reversePostorder(edges, entry);
    this.#addresses = order;
    this.#nodes = new Map(order.map((address, node) => [address, node]));
    this.#successors = order.map((address) => edges.get(address)?.flatMap((it) => this.nodeAt(it) ?? []) ?? []);
    while (this.#narrowDominators());
  }

  /** Undefined where control never comes. */
  nodeAt(address: number): number | undefined {
    return this.#nodes.get(address);
  }

  /** The last node that every way to either passes. It may be one of the two. */
  commonDominator(first: number, second: number): number {
    let [a, b] = [first, second];
    while (a !== b) {
      if (a > b) a = this.#dominators[a] ?? 0;
      else b = this.#dominators[b] ?? 0;
    }
    return a;
  }

  /** By at least one step, and through none of `avoided`. */
  reaches(from: number, to: number, avoided: readonly number[]): boolean {
    const reached = new Set(this.#successors[from]);
    for (const node of reached) {
      if (node === to) return true;
      if (!avoided.includes(node)) this.#successors[node]?.forEach((it) => reached.add(it));
    }
    return false;
  }

  /** Whether control can come back to `address` through instructions that are all `allowed`. */
  loopsAt(address: number, allowed: (address: number) => boolean = () => true): boolean {
    const start = this.nodeAt(address);
    const reached = new Set(start === undefined ? [] : this.#successors[start]);
    for (const node of reached) {
      if (node === start) return true;
      if (allowed(this.#addresses[node] as number)) this.#successors[node]?.forEach((it) => reached.add(it));
    }
    return false;
  }

  /** One round of Cooper, Harvey and Kennedy's iteration. True if it changed anything. */
  #narrowDominators(): boolean {
    let changed = false;
    for (const [node, successors] of this.#successors.entries()) {
      for (const next of successors) {
        const known = this.#dominators[next];
        const dominator = known === undefined ? node : this.commonDominator(known, node);
        changed ||= dominator !== known;
        this.#dominators[next] = dominator;
      }
    }
    return changed;
  }
}

const guessedGraphs = new RecentCache<FunctionCopy, FlowGraph | undefined>(20);

export function guessedGraph(module: Module, outer: FunctionCopy): FlowGraph | undefined {
  return cached(guessedGraphs, outer, () => FlowGraph.guessed(module, outer));
}
