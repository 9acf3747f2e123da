// Plain data, with its shared parts and its circles, as a table of nodes that can be read a part at a time. V8's own
// format must be read whole, and spells out each name and each text wherever it occurs.

import { cached } from "../model/memo.js";

export interface FlatGraph {
  /** Each node is its shape and then its slots. An array, a map or a set has the number of its slots first. */
  readonly cells: Int32Array;
  /** Where each node starts in `cells`. The first is the root. */
  readonly starts: Int32Array;
  /** The names of the members of each shape of object. */
  readonly shapes: readonly (readonly string[])[];
  /** Each of the values that are neither nodes nor small integers, once. */
  readonly atoms: readonly unknown[];
}

/** A slot is a number, with one of these in its low bits. */
const SLOT = { integer: 0, atom: 1, node: 2 } as const;
const SLOT_BITS = 2;
const SLOT_MASK = (1 << SLOT_BITS) - 1;
/** The shapes that are not those of objects. */
const LIST = { array: -1, map: -2, set: -3 } as const;
/** As a key of a map, it would be taken for zero. */
const MINUS_ZERO = Symbol();

type Plain = Record<string, unknown>;

/** Finds a shape by its names, without joining them. */
interface ShapeTree {
  shape?: number;
  readonly next: Map<string, ShapeTree>;
}

const newShapeTree = (): ShapeTree => ({ next: new Map() });

/** Whatever else V8 can serialise is kept whole. */
const isNode = (value: unknown): value is object =>
  typeof value === "object" &&
  value !== null &&
  !(ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof RegExp || value instanceof Date);

/** An array would take twice the room for millions of them, and leave its outgrown copies in the heap. */
class Integers {
  length = 0;
  #room = new Int32Array(1);

  get all(): Int32Array {
    return this.#room.subarray(0, this.length);
  }

  push(integer: number): void {
    if (this.length === this.#room.length) {
      const full = this.#room;
      (this.#room = new Int32Array(2 * full.length)).set(full);
    }
    this.#room[this.length++] = integer;
  }
}

export function flatten(root: object): FlatGraph {
  const [nodes, atoms] = [new Map<object, number>([[root, 0]]), new Map<unknown, number>()];
  const [cells, starts, shapes, shapeTree] = [new Integers(), new Integers(), [] as string[][], newShapeTree()];

  const numberIn = <T>(known: Map<T, number>, value: T): number => {
    const number = known.get(value);
    if (number === undefined) known.set(value, known.size);
    return number ?? known.size - 1;
  };
  const slotOf = (value: unknown): number => {
    if (typeof value === "number" && (value << SLOT_BITS) >> SLOT_BITS === value && !Object.is(value, -0))
      return (value << SLOT_BITS) | SLOT.integer;
    if (isNode(value)) return (numberIn(nodes, value) << SLOT_BITS) | SLOT.node;
    return (numberIn(atoms, Object.is(value, -0) ? MINUS_ZERO : value) << SLOT_BITS) | SLOT.atom;
  };
  const addList = (shape: number, items: readonly unknown[]): void => {
    cells.push(shape);
    cells.push(items.length);
    for (const item of items) cells.push(slotOf(item));
  };
  const addObject = (object: Plain): void => {
    const names = Object.keys(object);
    const tree = names.reduce((within, name) => cached(within.next, name, newShapeTree), shapeTree);
    cells.push((tree.shape ??= shapes.push(names) - 1));
    for (const name of names) cells.push(slotOf(object[name]));
  };

  // This comes to the nodes that are added meanwhile too.
  for (const node of nodes.keys()) {
    starts.push(cells.length);
    if (Array.isArray(node)) addList(LIST.array, node);
    else if (node instanceof Map) addList(LIST.map, [...(node as Map<unknown, unknown>)].flat());
    else if (node instanceof Set) addList(LIST.set, [...(node as Set<unknown>)]);
    else addObject(node as Plain);
  }
  const values = Array.from(atoms.keys(), (atom) => (atom === MINUS_ZERO ? -0 : atom));
  return { cells: cells.all, starts: starts.all, shapes, atoms: values };
}

export interface Reading {
  /** A member with one of these names is read when it is first asked for. */
  readonly lazy: ReadonlySet<string>;
  /** Gives what is to stand for an object, once its members have been read. It must give one in a circle back as it is. */
  readonly revive?: (object: object) => object;
}

class Given {
  constructor(object: object) {
    return object;
  }
}

/** Notes on an object where its slots are. A private field is not copied or compared with the rest. */
class SlotsNote extends Given {
  readonly #start: number;

  constructor(object: object, start: number) {
    super(object);
    this.#start = start;
  }

  static of(object: object): number {
    return (object as SlotsNote).#start;
  }
}

interface Shape {
  /** V8 fits the objects of each constructor to their members. */
  readonly Empty: new () => Plain;
  readonly names: readonly string[];
  /** For the members that are lazy. */
  readonly accessors: readonly (PropertyDescriptor | undefined)[];
  readonly hasAccessors: boolean;
}

/** Every member of an object that lies deeper is lazy, so that no chain overflows the stack. */
const MOST_DEPTH = 200;

/** Each call makes objects of its own. */
export function unflatten<T>({ cells, starts, shapes: nameLists, atoms }: FlatGraph, { lazy, revive }: Reading): T {
  const nodes = new Array<object | undefined>(starts.length);
  const shapes: (Shape | undefined)[] = [];

  const valueOf = (slot: number, depth: number): unknown => {
    const [kind, number] = [slot & SLOT_MASK, slot >> SLOT_BITS];
    return kind === SLOT.integer
      ? number
      : kind === SLOT.atom
        ? atoms[number]
        : (nodes[number] ?? readNode(number, depth + 1));
  };
  const accessorOf = (name: string, index: number): PropertyDescriptor => ({
    enumerable: true,
    configurable: true,
    get(this: object) {
      return valueOf(cells[SlotsNote.of(this) + index]!, 0);
    },
    set(this: object, value: unknown) {
      Object.defineProperty(this, name, { value, writable: true });
    },
  });
  const shapeOf = (names: readonly string[]): Shape => {
    function Empty(): void {}
    Empty.prototype = Object.prototype;
    const accessors = names.map((name, index) => (lazy.has(name) ? accessorOf(name, index) : undefined));
    return { Empty: Empty as unknown as Shape["Empty"], names, accessors, hasAccessors: accessors.some(Boolean) };
  };

  function readNode(number: number, depth: number): object {
    const shape = cells[starts[number]!]!;
    let at = starts[number]! + 1;
    if (shape >= 0) {
      const { Empty, names, accessors, hasAccessors } = (shapes[shape] ??= shapeOf(nameLists[shape]!));
      const object = (nodes[number] = new Empty());
      const isDeep = depth > MOST_DEPTH;
      if (hasAccessors || isDeep) new SlotsNote(object, at);
      for (let index = 0; index < names.length; index++) {
        const accessor = isDeep ? accessorOf(names[index]!, index) : accessors[index];
        if (accessor) Object.defineProperty(object, names[index]!, accessor);
        else object[names[index]!] = valueOf(cells[at + index]!, depth);
      }
      return revive ? (nodes[number] = revive(object)) : object;
    }
    const end = at + 1 + cells[at++]!;
    if (shape === LIST.array) {
      const array = (nodes[number] = new Array<unknown>(end - at));
      for (let index = 0; at < end; index++) array[index] = valueOf(cells[at++]!, depth);
      return array;
    }
    const collection = (nodes[number] = shape === LIST.map ? new Map() : new Set());
    while (at < end) {
      if (collection instanceof Set) collection.add(valueOf(cells[at++]!, depth));
      else collection.set(valueOf(cells[at++]!, depth), valueOf(cells[at++]!, depth));
    }
    return collection;
  }

  return readNode(0, 0) as T;
}
