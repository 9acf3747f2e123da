// Collects one value with the texts and containers that it leads to. A container whose items lead on takes a walk.

import { binary, select } from "../../model/arithmetic.js";
import type { CollectionLimits } from "../../model/collection.js";
import { cached } from "../../model/memo.js";
import type { Walker } from "../../model/probe.js";
import { MAX_SNAPSHOT_BYTES, WORD } from "../../model/record-layout.js";
import { constant, subterms, type Term } from "../../model/term.js";
import { type ArrayType, type Dimension, linkedType, type Type } from "../../model/type.js";
import { inMemory, type Place, type Value } from "../../model/value.js";
import { type View, viewOf } from "../../model/view.js";
import { MAX_TERM_SIZE } from "../expression/bind.js";
import { elementAt } from "../expression/layout.js";
import { termsOfPlace } from "../expression/places.js";
import {
  askedLength,
  atMost,
  isClosure,
  isContainer,
  isContainerReference,
  MAX_CONTAINER_DEPTH,
  MAX_POINTER_DEPTH,
  type PointerShape,
  type SequenceShape,
  type Shape,
  shapeOf,
  type TextShape,
} from "../expression/shape.js";
import { isChar, isIncomplete, isWideChar } from "../expression/types.js";
import {
  both,
  certainFailure,
  expandedSize,
  isNegative,
  isZero,
  least,
  offsetBy,
  ONE,
  scaled,
  ZERO,
} from "../expression/terms.js";
import { offsetInSelf } from "../expression/views.js";
import { elementsWalk, type ItemsCall, targetWalk, type WalkCall } from "../expression/walks.js";
import type { FieldList } from "./fields.js";
import { type Depth, mostBytesOf, Walkers } from "./walkers.js";

/** The most separate reads for one value. */
const MAX_READS_A_VALUE = 128;

/** A type that holds vectors of itself has billions of parts, and those that cannot be read use up no reads. */
const MAX_STEPS_A_VALUE = 64 * MAX_READS_A_VALUE;

/** A larger struct is read a member at a time, so that its long arrays are cut and the rest is not. */
const MAX_WHOLE_STRUCT = 16 * 1024;

/** The read of an array with strides has room for this many times its elements' bytes, up to a most. */
const WIDEST_STRIDE = 8;
const MAX_STRIDED_READ = 64 * 1024;

/** Each element's guard repeats the length, so a length that takes more operations than this is recorded. */
const LONGEST_REPEATED_TERM = 64;

/**
 * A record's walks share their room, which takes blocks of the buffer whether it is used or not. So the first sets aside the
 * most, the first of each other value less, and the rest little.
 */
const WALK_BYTES = { record: 48 * 1024, value: 16 * 1024, least: 1024 };
/** Where room is short, a later walk sets aside only this part of it, so that a struct of many containers has some for each. */
const LATER_WALKS_SHARE = 32;

const isOwnRead = (term: Term): boolean =>
  term.op === "load" ? offsetInSelf(term.address) !== undefined : term.op !== "search";
const areOwnReads = (terms: readonly Term[]): boolean => [...subterms(terms)].every(isOwnRead);

function viewLeadsElsewhere(view: View): boolean {
  const leads = ({ type, place }: Value): boolean =>
    (place.kind === "memory" && offsetInSelf(place.address) === undefined) ||
    !areOwnReads(termsOfPlace(place)) ||
    viewOf(type) !== undefined ||
    leadsElsewhere(type);
  if (view.kind === "choice")
    return !areOwnReads([view.condition]) || [view.then, view.otherwise].some(viewLeadsElsewhere);
  return view.kind === "value" ? view.value.type.kind === "struct" || leads(view.value) : view.kind !== "null";
}

/** Whether showing a value of this type may need more than its own bytes. */
function leadsElsewhere(type: Type): boolean {
  const view = viewOf(type);
  if (view) return viewLeadsElsewhere(view);
  switch (type.kind) {
    case "pointer":
      return (
        isChar(linkedType(type.target)) ||
        isWideChar(linkedType(type.target)) ||
        isContainerReference(type) ||
        isClosure(type)
      );
    case "array":
      return type.data !== undefined || leadsElsewhere(type.element);
    case "struct":
    case "union":
      return type.members.some((member) => member.virtualBaseSlot !== undefined || leadsElsewhere(member.type));
    case "variants":
      return type.variants.some((variant) => leadsElsewhere(variant.type));
    default:
      return false;
  }
}

interface Part {
  readonly value: Value;
  /** Where this does not hold, the part does not exist, and its bytes must not be taken for pointers. */
  readonly guard: Term;
  readonly depth: Depth;
}

const inContainer = (depth: Depth): Depth => ({ ...depth, containers: depth.containers + 1 });

class Follower {
  /** Worked through in order, so that one long array cannot starve the members beside it. */
  readonly #steps: (() => void)[] = [];
  readonly #maxFields: number;
  readonly #maxSize: number;

  readonly #limits: CollectionLimits;
  /** What this value's walks have set aside. */
  #walkSize = 0;
  #nests = false;

  /** Within an item, the room is that of the outermost walk. */
  constructor(
    private readonly list: FieldList,
    private readonly walkers: Walkers,
    private readonly allowance: number,
    private readonly isItem: boolean,
  ) {
    this.#limits = walkers.limits;
    this.#maxFields = list.fields.length + MAX_READS_A_VALUE;
    this.#maxSize = list.maxSize + allowance;
  }

  /** Gives whether the value has any container or pointer to follow. */
  run(value: Value, depth: Depth): boolean {
    this.list.startValue();
    this.#visit({ value, guard: ONE, depth });
    for (const [index, step] of this.#steps.entries()) {
      if (this.list.fields.length >= this.#maxFields || this.#room === 0 || index >= MAX_STEPS_A_VALUE) break;
      step();
    }
    return this.#nests;
  }

  get #room(): number {
    return Math.max(0, this.#maxSize - this.list.maxSize);
  }

  #later(part: Part): void {
    const terms = [part.guard, ...termsOfPlace(part.value.place)];
    if (terms.every((term) => expandedSize(term) <= MAX_TERM_SIZE)) this.#steps.push(() => this.#visit(part));
  }

  #visit(part: Part): void {
    // The members that a printer hides can still be asked for afterwards.
    if (viewOf(part.value.type)) this.#whole(part);
    this.#show(shapeOf(part.value, this.#limits), part);
  }

  #show(shape: Shape, part: Part): void {
    const { value, guard } = part;
    this.#nests ||= isContainer(shape) || ["sequence", "pointer", "dynamic"].includes(shape.kind);
    switch (shape.kind) {
      case "scalar":
        if (value.place.kind === "memory" && shape.type === value.type) this.#whole(part);
        for (const word of shape.words) this.list.need(word, guard);
        if (shape.code && isClosure(shape.type)) this.list.need(shape.code, both(guard, shape.words[0]!));
        return;
      case "text":
        return this.#text(shape, part);
      case "sequence":
        return this.#sequence(shape, part);
      case "items":
        if (shape.size) this.list.need(shape.size, guard);
        return this.#items(shape, shape.limit, { ...part, depth: inContainer(part.depth) });
      case "dynamic":
        this.#show(shape.otherwise, part);
        return this.#walk(shape, { ...part, depth: inContainer(part.depth) }, (depth) =>
          this.walkers.ofDynamic(shape, depth),
        );
      case "pointer":
        return this.#pointer(shape, part);
      case "record": {
        const depth = shape.isContainer ? inContainer(part.depth) : part.depth;
        if (shape.isContainer && depth.containers > MAX_CONTAINER_DEPTH) return;
        this.#whole(part);
        return shape.members.forEach((member) => this.#later({ guard, depth, value: member.value }));
      }
      case "choice":
        this.list.need(shape.condition, guard);
        this.#show(shape.then, { ...part, guard: both(guard, shape.condition) });
        return this.#show(shape.otherwise, { ...part, guard: both(guard, isZero(shape.condition)) });
      case "variants":
        this.#whole(part);
        for (const variant of shape.variants) {
          this.list.need(variant.holds, guard);
          this.#later({ ...part, value: variant.value, guard: both(guard, variant.holds) });
        }
        return;
      case "null":
      case "missing":
        return;
    }
  }

  #pointer({ address, target }: PointerShape, part: Part): void {
    this.#visit({ ...part, value: address });
    const depth = { ...inContainer(part.depth), pointers: part.depth.pointers + 1 };
    if (target.place.kind === "memory" && depth.pointers <= MAX_POINTER_DEPTH)
      this.#items(targetWalk(target.type, target.place.address), 1, { ...part, depth });
  }

  #items(call: ItemsCall, most: number, part: Part): void {
    this.#walk(call, part, (depth) => this.walkers.ofItems(call, most, depth));
  }

  /** The part has the depth of the items. */
  #walk(call: WalkCall, part: Part, walkerAt: (depth: Depth) => Walker | undefined): void {
    const { guard, depth } = part;
    if (depth.containers > MAX_CONTAINER_DEPTH || [guard, ...call.arguments].some(certainFailure)) return;
    const walker = walkerAt(depth);
    if (!walker) return;
    for (const term of call.arguments) this.list.need(term, guard);
    const limit = this.isItem ? 0 : Math.min(mostBytesOf(walker), this.#walkRoom(part));
    this.list.add({ kind: "walk", walker, guard, arguments: call.arguments, limit: limit - (limit % WORD) });
    this.#walkSize += limit;
  }

  #walkRoom({ value }: Part): number {
    if (askedLength(value) !== undefined) return this.#room;
    const room = this.#room;
    const wanted = Math.max(
      WALK_BYTES.record - this.list.walkSize,
      WALK_BYTES.value - this.#walkSize,
      WALK_BYTES.least,
    );
    // The value's other parts need room too.
    const half = Math.min(this.allowance / 2 - this.#walkSize, room / 2);
    return Math.floor(Math.min(wanted, Math.max(room - WALK_BYTES.value, half, room / LATER_WALKS_SHARE)));
  }

  #whole({ value: { type, place }, guard }: Part): void {
    if (place.kind !== "memory" || type.size > Math.min(MAX_WHOLE_STRUCT, this.#room)) return;
    this.list.read({ kind: "block", address: place.address, size: type.size }, guard);
  }

  /** What the user counted out after `@` is collected whole, or refused. */
  #affordable(size: number, { value }: Part): number {
    return askedLength(value) === undefined ? Math.min(size, this.#room) : size;
  }

  /** `length` bytes, and no more than `limit`. */
  #bytes(place: Place, length: Term, limit: number, guard: Term): void {
    if (place.kind === "word") this.list.need(place.term, guard);
    if (place.kind === "pieces") {
      for (const piece of place.pieces)
        this.#bytes(piece.place, constant(piece.size), Math.min(piece.size, limit), guard);
    }
    if (place.kind !== "memory" || length.op === "missing") return;
    const { address } = place;
    if (length.op === "constant") this.list.read({ kind: "block", address, size: atMost(length, limit) }, guard);
    else this.list.read({ kind: "span", address, length, limit }, guard);
  }

  #text({ place, length, terminated, limit, pointer }: TextShape, part: Part): void {
    const { value, guard } = part;
    for (const term of [pointer, length]) if (term) this.list.need(term, guard);
    // One byte more tells a text that just fits from one that is cut.
    const size = this.#affordable(atMost(length, terminated ? limit + 1 : limit), part);
    if (place.kind === "memory" && terminated && !value.length) {
      this.list.read({ kind: "text", address: place.address, limit: size }, guard);
    } else {
      this.#bytes(place, length ?? constant(size), size, guard);
    }
  }

  #sequence(shape: SequenceShape, part: Part): void {
    const { element, place, length, limit } = shape;
    const depth = shape.isContainer ? inContainer(part.depth) : part.depth;
    if (depth.containers > MAX_CONTAINER_DEPTH || certainFailure(length) !== undefined) return;
    if (shape.dimensions && isIncomplete(part.value.type)) return this.#strided(shape, shape.dimensions, part);
    if (expandedSize(length) > LONGEST_REPEATED_TERM) this.list.hold(length);
    else this.list.need(length, part.guard);
    const size = this.#affordable(atMost(length, limit) * element.size, part);
    const call = size <= this.#room && leadsElsewhere(element) ? elementsWalk(shape) : undefined;
    if (call) return this.#items(call, atMost(length, limit), { ...part, depth });
    this.#bytes(place, scaled(length, element.size), size, part.guard);
    if (size > 0) this.#elements(shape, Math.ceil(size / element.size), { ...part, depth });
  }

  /** One read takes the elements that are shown, and whatever lies between them. */
  #strided(shape: SequenceShape, dimensions: readonly Dimension[], part: Part): void {
    const { place } = shape;
    if (place.kind !== "memory") return;
    this.#whole(part);
    const innermost = dimensions.slice(1).reduce((type) => (type as ArrayType).element, shape.element);
    let [below, above, dense, guard] = [ZERO, constant(innermost.size), innermost.size, part.guard];
    dimensions.forEach(({ length, stride }, depth) => {
      const isText = depth === dimensions.length - 1 && isChar(innermost);
      const limit = isText ? this.#limits.stringSize + 1 : shape.limit;
      for (const term of [length, stride]) this.list.need(term, part.guard);
      const reach = binary("multiply", offsetBy(least(length, constant(limit)), -1), stride);
      below = binary("subtract", below, select(isNegative(stride), reach, ZERO));
      above = binary("add", above, select(isNegative(stride), ZERO, reach));
      guard = both(guard, length);
      dense *= atMost(length, limit);
    });
    const size = Math.min(dense * WIDEST_STRIDE, MAX_STRIDED_READ, this.#room);
    // Where the read is cut, it must still hold the first element.
    below = least(below, constant(Math.max(0, size - innermost.size)));
    this.list.need(place.address, part.guard);
    this.#bytes(inMemory(binary("subtract", place.address, below)), binary("add", below, above), size, guard);
    this.#elements(shape, atMost(shape.length, shape.limit), part);
  }

  /** Follows what the first `count` elements lead to. */
  #elements(shape: SequenceShape, count: number, { guard: outer, depth }: Part): void {
    const { element, length } = shape;
    if (!leadsElsewhere(element)) return;
    const unroll = (index: number): void => {
      const guard = both(outer, binary("lessUnsigned", constant(index), length));
      this.#later({ value: elementAt(shape, constant(index)), guard, depth });
      if (index + 1 < count) this.#steps.push(() => unroll(index + 1));
    };
    unroll(0);
  }
}

/** A tracepoint has its own object of limits. */
const walkersByLimits = new WeakMap<CollectionLimits, Walkers>();

/**
 * Adds the fields that showing `value` needs. What would take more than about `allowance` bytes is cut. `isAsked` says that
 * the tracepoint names its values.
 */
export function follow(
  list: FieldList,
  value: Value,
  limits: CollectionLimits,
  allowance: number,
  isAsked = true,
): void {
  const followItem = (own: FieldList, item: Value, depth: Depth): boolean =>
    new Follower(own, walkers, MAX_SNAPSHOT_BYTES, true).run(item, depth);
  const walkers: Walkers = cached(walkersByLimits, limits, () => new Walkers(limits, isAsked, followItem));
  new Follower(list, walkers, allowance, false).run(value, { containers: 0, pointers: 0 });
}
