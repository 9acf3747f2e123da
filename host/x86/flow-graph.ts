// How control passes between the instructions of one function.

import { cached, once } from "../model/memo.js";
import { endOf, type Instruction, leaves } from "./decode.js";

const UNREACHED = -1;

/** Where control goes next, leaving out callees and the targets of a computed jump. A trap is taken to be fatal. */
export function successorsOf(instruction: Instruction): number[] {
  const { flow, role, target } = instruction;
  const stops = leaves(instruction) || flow === "invalid" || (flow === "signal" && role !== "filler");
  if (flow === "call" || target === undefined) return stops ? [] : [endOf(instruction)];
  return stops ? [target] : [endOf(instruction), target];
}

/** Each index comes before its successors, except round a loop. */
function reversePostorder(edges: readonly (readonly number[])[], entry: number): number[] {
  const finished: number[] = [];
  /** For each index that has been seen, one more than the number of its edges that have been followed. */
  const followed = new Int32Array(edges.length);
  followed[entry] = 1;
  for (const path = [entry]; path.length > 0;) {
    const top = path[path.length - 1]!;
    const next = edges[top]![followed[top]!++ - 1];
    if (next === undefined) finished.push(path.pop()!);
    else if (followed[next] === 0) {
      followed[next] = 1;
      path.push(next);
    }
  }
  return finished.reverse();
}

/** An index is a place in `instructions`. A node is a reachable instruction's place in reverse postorder. */
export class FlowGraph {
  /** The indexes of those without a table. Their targets are guessed, which is good enough to find loops but not dominators. */
  readonly computedJumps: number[] = [];
  readonly #branches = new Map<number, number[]>();
  /** For each node, its immediate dominator. */
  readonly #dominators: (number | undefined)[] = [];

  constructor(
    private readonly instructions: readonly Instruction[],
    private readonly entry: number,
    private readonly landingPads: readonly number[] = [],
    /** The targets of the computed jumps whose tables have been read, by the jump's address. */
    readonly jumpTables: ReadonlyMap<number, readonly number[]> = new Map(),
  ) {
    instructions.forEach(({ address, flow, target }, index) => {
      if (flow === "indirect-jump" && !jumpTables.has(address)) this.computedJumps.push(index);
      if (flow !== "call" && target !== undefined) cached(this.#branches, target, () => []).push(index);
    });
  }

  /** The indexes of the function's own direct branches and jumps. */
  branchesTo(address: number): readonly number[] {
    return this.#branches.get(address) ?? [];
  }

  /** Whether the previous instruction may run on into this one. A trap may, if its signal handler skips it. */
  isFallenInto(index: number): boolean {
    const previous = this.instructions[index - 1];
    if (!previous || leaves(previous)) return false;
    return previous.role !== "filler" || this.branchesTo(previous.address).length > 0 || this.isFallenInto(index - 1);
  }

  /** Undefined where control never comes. */
  nodeAt(address: number): number | undefined {
    const { indexes, byIndex } = this.#nodes();
    const node = byIndex[indexes.get(address) ?? UNREACHED];
    return node === UNREACHED ? undefined : node;
  }

  /** The last node on every path to either node. It may be one of the two. */
  commonDominator(first: number, second: number): number {
    if (this.#dominators.length === 0) for (this.#dominators.push(0); this.#narrowDominators(););
    let [a, b] = [first, second];
    while (a !== b) {
      if (a > b) a = this.#dominators[a] ?? 0;
      else b = this.#dominators[b] ?? 0;
    }
    return a;
  }

  /** Whether a path of at least one edge joins two nodes, with only `allowed` nodes between them. */
  reaches(from: number, to: number, allowed: (node: number) => boolean): boolean {
    const { successors } = this.#nodes();
    const reached = new Set(successors[from]);
    for (const node of reached) {
      if (node === to) return true;
      if (allowed(node)) successors[node]?.forEach((it) => reached.add(it));
    }
    return false;
  }

  /** Whether control can come back to `address` through instructions that are all `allowed`. */
  loopsAt(address: number, allowed: (address: number) => boolean = () => true): boolean {
    const start = this.nodeAt(address);
    return start !== undefined && this.reaches(start, start, (node) => allowed(this.#nodes().addresses[node]!));
  }

  /** Whether every path to `address` passes `dominator`. */
  dominates(dominator: number, address: number): boolean {
    const [first, second] = [this.nodeAt(dominator), this.nodeAt(address)];
    return first !== undefined && second !== undefined && this.commonDominator(first, second) === first;
  }

  /** Whether control may pass from an instruction to another of the function's. */
  goesOnFrom(address: number): boolean {
    return Boolean(this.#nodes().successors[this.nodeAt(address) ?? -1]?.length);
  }

  /** Whether the one instruction always runs into the other, and nothing else leads there. */
  leadsOnlyTo(from: number, to: number): boolean {
    const [only, other] = this.#nodes().successors[this.nodeAt(from) ?? -1] ?? [];
    return only === this.nodeAt(to) && other === undefined && this.branchesTo(to).length === 0;
  }

  /** The addresses that control can come to from `start`, itself included, going on only from those that are `allowed`. */
  reachedFrom(start: number, allowed: (address: number) => boolean): Set<number> {
    const { addresses, successors } = this.#nodes();
    const reached = new Set([start]);
    for (const address of reached)
      if (allowed(address)) successors[this.nodeAt(address) ?? -1]?.forEach((it) => reached.add(addresses[it]!));
    return reached;
  }

  reachedWithoutExceptions(): Set<number> {
    return this.reachedFrom(this.entry, (address) => !this.landingPads.includes(address));
  }

  /** The addresses of the smallest loop that holds `address`. */
  innermostLoopAt(address: number): ReadonlySet<number> | undefined {
    return this.#loops().find((it) => it.has(address));
  }

  /** The natural loops, smallest first. */
  readonly #loops = once((): Set<number>[] => {
    const { addresses, successors } = this.#nodes();
    const predecessors = addresses.map((): number[] => []);
    for (const [node, nexts] of successors.entries()) for (const next of nexts) predecessors[next]!.push(node);
    const loops = predecessors.flatMap((from, head) => {
      const body = new Set(from.filter((it) => it >= head && this.commonDominator(it, head) === head));
      if (body.size === 0) return [];
      for (const node of body) if (node !== head) predecessors[node]!.forEach((it) => body.add(it));
      return new Set([head, ...body].map((it) => addresses[it]!));
    });
    return loops.sort((a, b) => a.size - b.size);
  });

  /** Between indexes. A call may throw to any landing pad. A computed jump may go to any code that only padding leads to. */
  #edges(indexes: ReadonlyMap<number, number>): (readonly number[])[] {
    const { instructions, jumpTables, landingPads } = this;
    const reached = new Uint8Array(instructions.length);
    const edges = instructions.map((instruction, index) => {
      const { address, flow, role } = instruction;
      let targets = successorsOf(instruction);
      if (flow === "call" || flow === "system-call") targets = targets.concat(landingPads);
      else if (flow === "indirect-jump") targets = targets.concat(jumpTables.get(address) ?? []);
      const within: number[] = [];
      if (address === this.entry) reached[index] = 1;
      for (const target of targets) {
        const next = instructions[index + 1]?.address === target ? index + 1 : indexes.get(target);
        if (next === undefined) continue;
        within.push(next);
        if (role !== "filler" || reached[index]) reached[next] = 1;
      }
      return within;
    });
    if (this.computedJumps.length === 0) return edges;
    const cases = [...instructions.keys()].filter((index) => instructions[index]!.role !== "filler" && !reached[index]);
    for (const index of this.computedJumps) edges[index] = cases;
    return edges;
  }

  readonly #nodes = once(() => {
    const { instructions, entry } = this;
    const indexes = new Map<number, number>();
    instructions.forEach(({ address }, index) => indexes.set(address, index));
    // An entry that starts no instruction is a node that leads nowhere.
    if (!indexes.has(entry)) indexes.set(entry, instructions.length);
    const edges = [...this.#edges(indexes), []];
    const order = reversePostorder(edges, indexes.get(entry)!);
    const byIndex = new Int32Array(edges.length).fill(UNREACHED);
    order.forEach((index, node) => (byIndex[index] = node));
    const addresses = order.map((index) => instructions[index]?.address ?? entry);
    const successors = order.map((index) => edges[index]!.map((next) => byIndex[next]!));
    return { addresses, indexes, byIndex, successors };
  });

  /** One round of Cooper, Harvey and Kennedy's iteration. True if it changed anything. */
  #narrowDominators(): boolean {
    let changed = false;
    for (const [node, successors] of this.#nodes().successors.entries()) {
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
