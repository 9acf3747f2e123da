// Collects one value with the texts and containers that it leads to. A probe has no loop, so elements are unrolled.

import { binary, select } from "../../model/arithmetic.js";
import type { CollectionLimits } from "../../model/collection.js";
import { constant, type Term } from "../../model/term.js";
import { type ArrayType, type Dimension, linkedType, type Type } from "../../model/type.js";
import { inMemory, type Place, type Value } from "../../model/value.js";
import { MAX_TERM_SIZE } from "../expression/bind.js";
import { elementAt } from "../expression/layout.js";
import { termsOfPlace } from "../expression/places.js";
import {
  askedLength,
  atMost,
  isContainerReference,
  MAX_CONTAINER_DEPTH,
  type SequenceShape,
  shapeOf,
  type TextShape,
} from "../expression/shape.js";
import { isChar, isIncomplete } from "../expression/types.js";
import {
  both,
  certainFailure,
  expandedSize,
  isNegative,
  least,
  offsetBy,
  ONE,
  scaled,
  ZERO,
} from "../expression/terms.js";
import type { FieldList } from "./fields.js";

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

/** Whether showing a value of this type needs more than its own bytes. */
function leadsElsewhere(type: Type): boolean {
  switch (type.kind) {
    case "pointer":
      return isChar(linkedType(type.target)) || isContainerReference(type);
    case "array":
      return type.data !== undefined || leadsElsewhere(type.element);
    case "struct":
    case "union":
      return (
        type.contents !== undefined ||
        type.members.some((member) => member.virtualBaseSlot !== undefined || leadsElsewhere(member.type))
      );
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
  /** How many containers it is within. */
  readonly depth: number;
}

class Follower {
  /** Worked through in order, so that one long array cannot starve the members beside it. */
  readonly #steps: (() => void)[] = [];
  readonly #maxFields: number;
  readonly #maxSize: number;

  constructor(
    private readonly list: FieldList,
    private readonly limits: CollectionLimits,
    allowance: number,
  ) {
    this.#maxFields = list.fields.length + MAX_READS_A_VALUE;
    this.#maxSize = list.maxSize + allowance;
  }

  run(value: Value): void {
    this.#visit({ value, guard: ONE, depth: 0 });
    for (const [index, step] of this.#steps.entries()) {
      if (this.list.fields.length >= this.#maxFields || this.#room === 0 || index >= MAX_STEPS_A_VALUE) return;
      step();
    }
  }

  get #room(): number {
    return Math.max(0, this.#maxSize - this.list.maxSize);
  }

  #later(part: Part): void {
    const terms = [part.guard, ...termsOfPlace(part.value.place)];
    if (terms.every((term) => expandedSize(term) <= MAX_TERM_SIZE)) this.#steps.push(() => this.#visit(part));
  }

  #visit(part: Part): void {
    const { value, guard } = part;
    const shape = shapeOf(value, this.limits);
    switch (shape.kind) {
      case "scalar":
        if (value.place.kind === "memory" && shape.type === value.type) this.#whole(part);
        return shape.words.forEach((word) => this.list.need(word, guard));
      case "text":
        return this.#text(shape, part);
      case "sequence":
        return this.#sequence(shape, part);
      case "record":
        this.#whole(part);
        return shape.members.forEach((member) => this.#later({ ...part, value: member.value }));
      case "variants":
        this.#whole(part);
        for (const variant of shape.variants) {
          this.list.need(variant.holds, guard);
          this.#later({ ...part, value: variant.value, guard: both(guard, variant.holds) });
        }
        return;
      case "missing":
        return;
    }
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
    if (value.type.kind === "struct") this.#whole(part);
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
    const { element, place, length, limit, isContainer } = shape;
    const depth = part.depth + (isContainer ? 1 : 0);
    if (depth > MAX_CONTAINER_DEPTH || certainFailure(length) !== undefined) return;
    if (isContainer) this.#whole(part);
    if (shape.dimensions && isIncomplete(part.value.type)) return this.#strided(shape, shape.dimensions, part);
    if (expandedSize(length) > LONGEST_REPEATED_TERM) this.list.hold(length);
    else this.list.need(length, part.guard);
    const size = this.#affordable(atMost(length, limit) * element.size, part);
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
      const limit = isText ? this.limits.stringSize + 1 : shape.limit;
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

/** Adds the fields that showing `value` needs. What would take more than about `allowance` bytes is cut. */
export function follow(list: FieldList, value: Value, limits: CollectionLimits, allowance: number): void {
  list.startValue();
  new Follower(list, limits, allowance).run(value);
}
