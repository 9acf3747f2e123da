// The types that a Go interface may hold, for the hit to choose from.

import { binary, select } from "../../model/arithmetic.js";
import { once, onceEach } from "../../model/memo.js";
import { constant, load, type Term } from "../../model/term.js";
import { linkedType, type StructType, type Type } from "../../model/type.js";
import { inMemory, inWord } from "../../model/value.js";
import {
  DATA,
  type DynamicType,
  type DynamicTypes,
  linkToView,
  SELECTOR,
  SELF,
  type TypesNeeded,
  type View,
  viewOf,
} from "../../model/view.js";
import { GO_KIND } from "../../symbols/dwarf/constants.js";
// prettier-ignore
import {
  type Author, authorOf, DESCRIPTOR, FLAG_EXTRA_STAR, type GoType, type GoTypes, goTypesOf, KIND_MASK,
} from "../../symbols/dynamic-types/go.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { computed } from "../expression/places.js";
import { isZero, offsetBy, provided, shiftedLeft, shiftedRight } from "../expression/terms.js";
import * as types from "../expression/types.js";

function complexOf(part: Type): Type {
  const members = ["real", "imag"].map((name, index) => ({ name, type: part, offset: index * part.size }));
  return { kind: "struct", name: `complex ${part.name}`, size: 2 * part.size, members };
}

/** By `reflect.Kind`, from 1. A named type of these kinds needs no case of its own. */
// prettier-ignore
const GO_SCALARS: readonly (Type | undefined)[] = [
  undefined, types.BOOL, types.LONG, types.SIGNED_CHAR, types.SHORT, types.INT, types.LONG, types.UNSIGNED_LONG,
  types.UNSIGNED_CHAR, types.UNSIGNED_SHORT, types.UNSIGNED_INT, types.UNSIGNED_LONG, types.UNSIGNED_LONG, types.FLOAT,
  types.DOUBLE, complexOf(types.FLOAT), complexOf(types.DOUBLE),
];
const KINDS_WITHOUT_CASES = [GO_KIND.string, GO_KIND.func, GO_KIND.interface, GO_KIND.unsafePointer] as number[];
const VARINT_BITS = 7;
const BY_PRIORITY: readonly Author[] = ["main", "module"];

/** What programs mostly put into an `any`, besides their own types. */
// prettier-ignore
const USUAL_VALUES = [
  "[]interface {}", "map[string]interface {}", "map[interface {}]interface {}", "[]string", "[]uint8", "[]int", "[]int64",
  "[]float64", "map[string]string", "map[string]int", "map[string]bool", "map[string][]string", "*string", "*int", "*int64",
  "*bool", "time.Duration", "time.Time", "*time.Time", "net/http.Header", "net/url.Values", "*net/http.contextKey",
];

// prettier-ignore
const USUAL_ERRORS = [
  "*errors.errorString", "*errors.joinError", "*fmt.wrapError", "*fmt.wrapErrors", "*io/fs.PathError", "*os.LinkError",
  "*os.SyscallError", "syscall.Errno", "context.deadlineExceededError", "*internal/poll.DeadlineExceededError",
  "internal/poll.errNetClosing", "*net.timeoutError", "*net.OpError", "*net.DNSError", "*net/url.Error",
  "*strconv.NumError", "*encoding/json.SyntaxError", "*encoding/json.UnmarshalTypeError",
];

const USUAL_ADDRESSES = ["*net.TCPAddr", "*net.UDPAddr", "*net.UnixAddr"];

const shownAs = (view: View): Type => ({ kind: "struct", name: "", size: 0, members: [], printer: linkToView(view) });
const textAt = (first: Term, length: Term): View => ({
  kind: "elements",
  element: types.CHAR,
  first,
  length,
  isText: true,
});

/** A value of a type that has no case: its name is read from its descriptor, and a number or a string by its kind. */
function byDescriptor(module: ObjectFile): DynamicTypes["fallback"] {
  const { start, end } = goTypesOf(module).span;
  const base = module.addressTerm(start);
  const isInFile = binary("lessUnsigned", binary("subtract", SELECTOR, base), constant(end - start));
  // A name is a byte of flags, its length as a varint, and its text.
  const name = provided(isInFile, binary("add", base, load(offsetBy(SELECTOR, DESCRIPTOR.name), 4)), "made by reflect");
  const [low, high] = [load(offsetBy(name, 1), 1), load(offsetBy(name, 2), 1)];
  const isLong = shiftedRight(low, VARINT_BITS);
  const length = select(isLong, binary("add", offsetBy(low, -(1 << VARINT_BITS)), shiftedLeft(high, VARINT_BITS)), low);
  const hasStar = isZero(
    isZero(binary("and", load(offsetBy(SELECTOR, DESCRIPTOR.flags), 1), constant(FLAG_EXTRA_STAR))),
  );
  const first = binary("add", binary("add", offsetBy(name, 2), isLong), hasStar);
  const key = {
    type: { ...types.arrayOf(types.CHAR, undefined), counted: true },
    place: inMemory(first),
    length: binary("subtract", length, hasStar),
  } as const;

  // The object of this view is the pair of words.
  const [descriptor, data] = [load(SELF), load(offsetBy(SELF, types.WORD_BYTES))];
  const kind = binary("and", load(offsetBy(descriptor, DESCRIPTOR.kind), 1), constant(KIND_MASK));
  const ifKind = (number: number, then: View, otherwise: View): View => {
    return { kind: "choice", condition: binary("equal", kind, constant(number)), then, otherwise };
  };
  const text = textAt(load(data), load(offsetBy(data, types.WORD_BYTES)));
  const view = GO_SCALARS.reduce<View>(
    (rest, type, number) =>
      type ? ifKind(number, { kind: "value", value: { type, place: inMemory(data) } }, rest) : rest,
    ifKind(GO_KIND.string, text, {
      kind: "choice",
      condition: load(offsetBy(descriptor, DESCRIPTOR.size)),
      then: { kind: "value", value: computed(types.VOID_POINTER, data) },
      otherwise: { kind: "record", members: [] },
    }),
  );
  return { key, value: computed(shownAs(view), SELECTOR, DATA) };
}

function goCase(module: ObjectFile, found: GoType): DynamicType {
  const type = module.types().typeOf(found.die);
  const [key, { name }] = [module.addressTerm(found.address), found];
  const value = { type, place: goTypesOf(module).isDirect(found) ? inWord(DATA) : inMemory(DATA) };
  const target = type.kind === "pointer" && !viewOf(type) ? linkedType(type.target) : undefined;
  return target ? { key, name, value: { type: target, place: inMemory(DATA) }, isTarget: true } : { key, name, value };
}

/** The library's other objects, such as a connection, are large and say little. They show their type and address. */
class GoCases {
  readonly #all: GoTypes;
  readonly #fallback: DynamicTypes["fallback"];
  readonly #caseOf = onceEach((it: GoType) => goCase(this.module, it));
  readonly #own = once(() => byAuthor([...this.#all.byName.values()]).filter(this.#needsCase));

  constructor(private readonly module: ObjectFile) {
    this.#all = goTypesOf(module);
    this.#fallback = byDescriptor(module);
  }

  readonly #needsCase = (type: GoType): boolean => {
    const kind = this.#all.kindOf(type);
    return !GO_SCALARS[kind] && !KINDS_WITHOUT_CASES.includes(kind);
  };

  of({ name, members }: StructType, { most, isThorough, isNamed }: Breadth): DynamicTypes {
    if (isNamed) {
      const found = [...this.#all.byName.values()].filter((it) => isNamed(it.name));
      return { cases: found.map(this.#caseOf), fallback: this.#fallback };
    }
    const named = (names: readonly string[]): GoType[] => names.flatMap((it) => this.#all.byName.get(it) ?? []);
    const implementers = this.#all.implementersOf(name);
    const usual = named([...USUAL_ERRORS, ...USUAL_ADDRESSES, ...USUAL_VALUES]);
    const rare = isThorough ? implementers.filter((it) => name === "error" || !it.name.startsWith("*")) : [];
    const candidates = members.some((it) => it.name === "_type")
      ? [...usual, ...this.#own().slice(0, most)]
      : [
          ...(name === "error" ? named(USUAL_ERRORS) : usual.filter((it) => implementers.includes(it))),
          ...[...byAuthor(implementers), ...rare].filter(this.#needsCase).slice(0, most),
        ];
    return { cases: [...new Set(candidates)].map(this.#caseOf), fallback: this.#fallback };
  }
}

const byAuthor = (some: readonly GoType[]): GoType[] =>
  BY_PRIORITY.flatMap((author) => some.filter((it) => authorOf(it.name) === author));

/** A plan reads its own types, and has its own list of modules. */
const casesFor = onceEach((modules: readonly ObjectFile[]) => new GoCases(modules[0]!));

/** How many of the program's own types are offered, and whether the library's rarer ones are. */
export interface Breadth {
  readonly most: number;
  readonly isThorough: boolean;
  readonly isNamed?: TypesNeeded["isNamed"];
}

export const goTypesIn = (modules: readonly ObjectFile[], type: StructType, breadth: Breadth): DynamicTypes =>
  casesFor(modules).of(type, breadth);
