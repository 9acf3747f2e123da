// The parts that schema.ts is made of. Types and terms share parts, and types run in circles, so a note is stored as a
// table of nodes that refer to each other by index. Only a link may refer forwards: whatever a file holds, nothing
// else can form a circle.

import { cached, onceEach } from "../model/memo.js";

/** A scalar, or `[index]` of a node. */
type Slot = unknown;

export interface Node {
  readonly object?: Record<string, Slot>;
  readonly list?: Slot[];
  readonly map?: Slot[];
  lazy?: number | null;
}

/** Readers recurse into terms and types, so a few shared nodes could cost them any amount of time or stack. */
interface Extent {
  /** In nodes, counting a shared one each time that it is reached. */
  size: number;
  depth: number;
}

interface Writer {
  /** Gives the node's index. */
  readonly emit: (node: Node) => number;
  /** By codec: the index of each object that it has written. */
  readonly written: Map<object, Map<unknown, number>>;
  readonly links: (() => void)[];
}

interface ReadNode extends Extent {
  readonly index: number;
  value: unknown;
}

interface Reader {
  readonly nodes: readonly Node[];
  /** By codec, and then by index. */
  readonly read: Map<object, Map<number, ReadNode>>;
  readonly links: (() => void)[];
  /** The node whose slots are being read. */
  parent: ReadNode;
}

/** How a `T` is stored. `read` throws where the file holds anything else. */
export interface Codec<T> {
  readonly write: (value: T, writer: Writer) => Slot;
  readonly read: (slot: Slot, reader: Reader) => T;
  readonly storedAs?: string;
}

interface NodeCodec<T> extends Codec<T> {
  readonly toNode: (value: T, writer: Writer) => Node;
}

const UNBOUNDED: Extent = { size: Infinity, depth: Infinity };
const newMap = <Key, T>(): Map<Key, T> => new Map();

function demand(holds: boolean): asserts holds {
  if (!holds) throw new RangeError("a note does not fit the schema");
}

export const scalar = <T>(holds: (slot: Slot) => boolean): Codec<T> => ({
  write: (value) => value,
  read: (slot) => (demand(holds(slot)), slot as T),
});

export const oneOf = <const T>(...choices: T[]): Codec<T> => scalar((slot) => choices.includes(slot as T));

export const optional = <T>({ write, read }: Codec<T>): Codec<T | undefined> => ({
  write: (value, writer) => (value === undefined ? undefined : write(value, writer)),
  read: (slot, reader) => (slot === undefined || slot === null ? undefined : read(slot, reader)),
});

/** For a member whose name in the code is no longer its name in the file. */
export const storedAs = <T>(name: string, codec: Codec<T>): Codec<T> => ({ ...codec, storedAs: name });

/** For a codec that leads back to itself. */
export const recursive = <T>(codec: () => Codec<T>): Codec<T> => ({
  write: (value, writer) => codec().write(value, writer),
  read: (slot, reader) => codec().read(slot, reader),
});

/** Its size is left out of the size of the node that holds it. */
export const uncounted = <T>({ write, read }: Codec<T>): Codec<T> => ({
  write,
  read(slot, reader) {
    const { size } = reader.parent;
    const value = read(slot, reader);
    reader.parent.size = size;
    return value;
  },
});

/** Writes each object once and reads each node once, so what was shared is shared again. */
function node<T>(
  toNode: NodeCodec<T>["toNode"],
  fromNode: (node: Node, reader: Reader) => T,
  most = UNBOUNDED,
): NodeCodec<T> {
  return {
    toNode,
    write(value, writer) {
      const written = cached(writer.written, toNode, newMap<unknown, number>);
      let index = written.get(value);
      if (index === undefined) written.set(value, (index = writer.emit(toNode(value, writer))));
      return [index];
    },
    read(slot, reader) {
      const { parent } = reader;
      const index = Array.isArray(slot) ? (slot[0] as number) : NaN;
      demand(Number.isInteger(index) && index >= 0 && index < parent.index);
      const read = cached(reader.read, fromNode, newMap<number, ReadNode>);
      let own = read.get(index);
      if (!own) {
        read.set(index, (own = reader.parent = { index, size: 1, depth: 1, value: undefined }));
        own.value = fromNode(reader.nodes[index]!, reader);
        reader.parent = parent;
        demand(own.size <= most.size && own.depth <= most.depth);
      }
      parent.size += own.size;
      parent.depth = Math.max(parent.depth, own.depth + 1);
      return own.value as T;
    },
  };
}

export const listOf = <T>(item: Codec<T>, holds: (list: readonly T[]) => boolean = () => true): Codec<readonly T[]> =>
  node<readonly T[]>(
    (list, writer) => ({ list: list.map((each) => item.write(each, writer)) }),
    ({ list }, reader) => {
      demand(Array.isArray(list));
      const items = list.map((slot) => item.read(slot, reader));
      demand(holds(items));
      return items;
    },
  );

export const mapOf = <Key, T>(key: Codec<Key>, item: Codec<T>): Codec<ReadonlyMap<Key, T>> =>
  node<ReadonlyMap<Key, T>>(
    (map, writer) => ({ map: [...map].flatMap(([name, each]) => [key.write(name, writer), item.write(each, writer)]) }),
    ({ map }, reader) => {
      demand(Array.isArray(map));
      const items = new Map<Key, T>();
      for (let at = 0; at < map.length; at += 2) items.set(key.read(map[at], reader), item.read(map[at + 1], reader));
      return items;
    },
  );

/** Its member `key` is written and read after all else. A link that was never followed is stored empty. */
export const linkTo = <Key extends string, T>(key: Key, target: Codec<T>): Codec<Partial<Record<Key, T>>> =>
  node<Partial<Record<Key, T>>>(
    ({ [key]: value }, writer) => {
      const link: Node = { lazy: null };
      if (value) writer.links.push(() => ([link.lazy] = target.write(value, writer) as [number]));
      return link;
    },
    ({ lazy }, reader) => {
      const link = { [key]: undefined } as Partial<Record<Key, T>>;
      if (lazy !== null) reader.links.push(() => (link[key] = target.read([lazy], reader)));
      return link;
    },
  );

/** For a member that only the host which made it needs. */
export const leftOut: Codec<undefined> = { write: () => undefined, read: () => undefined };

/** What is read goes through `finish`, once for each node. */
export function finished<T extends object>(codec: NodeCodec<T>, finish: (value: T) => T): NodeCodec<T> {
  const once = onceEach(finish);
  return { ...codec, read: (slot, reader) => once(codec.read(slot, reader)) };
}

/** A codec for every member, the optional ones too. The keys are not tied to `T`'s, so an editor's rename leaves them. */
export type Members<T> = { readonly [Name in Extract<keyof T, string>]: Codec<T[Name]> };

type Plain = Record<string, unknown>;
type MemberList = readonly { readonly name: string; readonly stored: string; readonly codec: Codec<unknown> }[];

const listMembers = (members: object): MemberList =>
  Object.entries(members as Members<Plain>).map(([name, codec]) => ({ name, stored: codec.storedAs ?? name, codec }));

/** A member that the schema does not name is passed over, so that a later release can add some. */
function objectNode<T>(membersOf: (object: Plain) => MemberList | undefined, most?: Extent): NodeCodec<T> {
  return node<T>(
    (value, writer) => {
      const object: Plain = {};
      for (const { name, stored, codec } of membersOf(value as Plain)!) {
        const slot = codec.write((value as Plain)[name], writer);
        if (slot !== undefined) object[stored] = slot;
      }
      return { object };
    },
    ({ object }, reader) => {
      const members = object && membersOf(object);
      demand(members !== undefined);
      const value: Plain = {};
      for (const { name, stored, codec } of members) {
        const member = codec.read(object![stored], reader);
        if (member !== undefined) value[name] = member;
      }
      return value as T;
    },
    most,
  );
}

/** For an object that nothing else refers to, and so is not worth remembering. */
export const unshared = <T>({ toNode, read }: NodeCodec<T>): Codec<T> => ({
  write: (value, writer) => [writer.emit(toNode(value, writer))],
  read,
});

export function object<T>(members: NoInfer<Members<T>>, most?: Extent): NodeCodec<T> {
  const list = listMembers(members);
  return objectNode(() => list, most);
}

type Variant<T, Tag extends keyof T, Kind> = T extends unknown ? (Kind extends T[Tag] ? Omit<T, Tag> : never) : never;
export type Variants<T, Tag extends keyof T> = { readonly [Kind in T[Tag] & string]: Members<Variant<T, Tag, Kind>> };

/** The member named `tag` says which others there are. */
export function union<T, Tag extends keyof T & string>(
  tag: Tag,
  variants: NoInfer<Variants<T, Tag>>,
  most?: Extent,
): NodeCodec<T> {
  const lists = new Map<unknown, MemberList>();
  for (const [kind, members] of Object.entries<object>(variants))
    lists.set(kind, listMembers({ [tag]: oneOf(kind), ...members }));
  return objectNode((object) => lists.get(object[tag]), most);
}

/** Gives each node to `emit`, that of `root` last. A link's node is not finished until this returns. */
export function writeNodes<T>(codec: NodeCodec<T>, root: T, emit: Writer["emit"]): void {
  const writer: Writer = { emit, written: new Map(), links: [] };
  const last = codec.toNode(root, writer);
  for (const finish of writer.links) finish();
  emit(last);
}

export function readNodes<T>(codec: Codec<T>, nodes: readonly Node[]): T {
  const parent = { index: nodes.length, size: 0, depth: 0, value: undefined };
  const reader: Reader = { nodes, read: new Map(), links: [], parent };
  const root = codec.read([nodes.length - 1], reader);
  for (const finish of reader.links) finish();
  return root;
}
