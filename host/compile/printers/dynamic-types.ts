// Lists the types that an interface, a trait object or a polymorphic class may turn out to be, for the hit to choose from.

import { roundUp } from "../../model/address.js";
import { binary } from "../../model/arithmetic.js";
import { load, type Term, variable } from "../../model/term.js";
import type { StructType, Type } from "../../model/type.js";
import { absent, inMemory, type Value } from "../../model/value.js";
// prettier-ignore
import {
  DATA, type DynamicType, type DynamicTypes, type DynamicView, type Printed, SELECTOR, SELF, type TypesNeeded,
  type TypeSource, type View, viewOf,
} from "../../model/view.js";
import type { Step } from "../../model/walk.js";
import { classesUnder, vtablesOf } from "../../symbols/dynamic-types/cpp.js";
import { rustVtablesOf, stringErrorVtablesOf } from "../../symbols/dynamic-types/rust.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { entryOf } from "../../symbols/types/origins.js";
import { baseOf } from "../expression/layout.js";
import { computed } from "../expression/places.js";
import { offsetBy } from "../expression/terms.js";
import * as types from "../expression/types.js";
import { type Breadth, goTypesIn } from "./go-interfaces.js";

/** A type's source, with the modules in which its dynamic types are looked for: its own first. */
export type PrinterSource = TypeSource & { readonly modules: readonly ObjectFile[] };

/** Each takes a routine in the program and room in the trace. Fewer are offered for a value that is not asked for, or lies deep. */
const MOST_TYPES = { asked: 400, usual: 60, deep: 12 };
const DEEPEST = { asked: 2, usual: 3 };
/** To find more classes takes seconds, which a tracepoint that names no value is spared. */
const MOST_VTABLES_UNASKED = 300;

const UNKNOWN: Value = { type: types.VOID, place: absent("its type is not known") };

function breadthOf({ depth, isAsked, isNamed }: TypesNeeded): Breadth {
  if (isNamed) return { most: Infinity, isThorough: true, isNamed };
  const isThorough = isAsked && depth <= DEEPEST.asked;
  const most = isThorough ? MOST_TYPES.asked : depth <= DEEPEST.usual ? MOST_TYPES.usual : MOST_TYPES.deep;
  return { most, isThorough: isThorough && depth === 1 };
}

function dynamicView(
  source: PrinterSource,
  name: string,
  given: readonly Term[],
  words: readonly Term[],
  { style, otherwise }: Pick<DynamicView, "style" | "otherwise">,
  find: NonNullable<DynamicView["types"]["load"]>,
): DynamicView {
  const steps: Step[] = [{ kind: "yield", words }];
  const walk = { name: `${style} ${name}`, words: words.length, code: { variables: given.length, steps } };
  return { kind: "dynamic", walk, arguments: given, style, otherwise, types: source.untilDetached({ load: find }) };
}

const STRING_ERROR = "StringError";

/** `header` bytes come before the value, which is then aligned. */
function rustTypesIn(source: PrinterSource, holder: string, header: number, { most, isNamed }: Breadth): DynamicTypes {
  const [, trait] = /\bdyn ([\w:]+)/.exec(holder) ?? [];
  const module = source.modules[0]!;
  const vtables = new Map(
    rustVtablesOf(module).flatMap((it) =>
      it.trait === trait && isNamed?.(it.name) !== false ? [[it.address, it]] : [],
    ),
  );
  const isStandard = (name: string): number => Number(/^&?(std|core|alloc)::/.test(name));
  const chosen = [...vtables.values()].sort((a, b) => isStandard(a.name) - isStandard(b.name)).slice(0, most);
  const isError = /^(core|std)::error::Error$/.test(trait ?? "") && isNamed?.(STRING_ERROR) !== false;
  const undescribed = isError ? stringErrorVtablesOf(module).filter((it) => !vtables.has(it)) : [];
  const text = undescribed.length > 0 ? source.typeNamed("alloc::string::String") : undefined;
  const typed = [
    ...chosen.map((it) => ({ ...it, type: module.types().typeOf(it.type) })),
    ...(text ? undescribed.map((address) => ({ address, name: STRING_ERROR, type: text })) : []),
  ];
  const cases = typed.map(({ address, name, type }) => {
    const place = inMemory(offsetBy(DATA, roundUp(header, source.alignmentOf(type))));
    return { key: module.addressTerm(address), name, value: { type, place } };
  });
  return { cases, fallback: { value: UNKNOWN } };
}

/** Of a Go interface or a Rust trait object, whose `selector` is its type's descriptor or its vtable. */
export function interfaceView(source: PrinterSource, type: Type, selector: Term, data: Term, header: number): View {
  const { name } = type;
  const otherwise = computed(types.VOID_POINTER, data);
  return dynamicView(source, name, [selector, data], [SELECTOR, DATA], { style: "variant", otherwise }, (need) =>
    source.language === "go" && type.kind === "struct"
      ? goTypesIn(source.modules, type, breadthOf(need))
      : rustTypesIn(source, name, header, breadthOf(need)),
  );
}

/** A vtable has the distance to the whole object and its RTTI, and then the functions, at which an object points. */
const VTABLE_HEADER = 2 * types.WORD_BYTES;

const basesOf = (type: Type): Type[] =>
  type.kind === "struct" ? type.members.flatMap((it) => (it.base ? it.type : [])) : [];

export function isPolymorphic(type: Type): type is StructType {
  if (type.kind !== "struct") return false;
  return type.members.some(({ name }) => /^_vptr[.$]/.test(name)) || basesOf(type).some(isPolymorphic);
}

const hasVirtualBase = (type: Type): boolean =>
  type.kind === "struct" &&
  type.members.some((it) => it.virtualBaseSlot !== undefined || (it.base && hasVirtualBase(it.type)));

function classesIn(source: PrinterSource, base: StructType, need: TypesNeeded): DynamicType[] {
  const modules = source.modules.filter((it) => need.isAsked || vtablesOf(it).length <= MOST_VTABLES_UNASKED);
  const cases = modules.flatMap((module) =>
    classesUnder(module, entryOf(base)?.name ?? base.name).flatMap(({ vtable, die }) => {
      const type = module.types().typeOf(die);
      const value = { type: { ...type, printer: viewOf(type) && type.printer }, place: inMemory(DATA) };
      if (type.name === base.name || !baseOf(value, base)) return [];
      // The offsets of virtual bases come first, so such a class's objects point further in.
      const end = hasVirtualBase(type) ? vtable.end : vtable.start + VTABLE_HEADER;
      const points = Array.from({ length: (end - vtable.start - VTABLE_HEADER) / types.WORD_BYTES + 1 }, (_, at) => at);
      const first = vtable.start + VTABLE_HEADER;
      return [points.map((at) => ({ key: module.addressTerm(first + at * types.WORD_BYTES), name: type.name, value }))];
    }),
  );
  return cases.slice(0, breadthOf(need).most).flat();
}

/** An object that may be of a derived class is shown as that, and a pointer to it is labelled with the class's name. */
export function polymorphicPrinted(type: StructType, source: PrinterSource): Printed {
  const address = variable(0);
  const whole = binary("add", address, load(offsetBy(load(address), -VTABLE_HEADER)));
  const viewIn = (style: DynamicView["style"], given: Term, otherwise: Value): DynamicView =>
    dynamicView(source, type.name, [given], [load(whole), whole], { style, otherwise }, (need) => {
      const cases = classesIn(source, type, need);
      return {
        cases: style === "label" ? cases.map((it) => ({ ...it, value: UNKNOWN })) : cases,
        fallback: { value: UNKNOWN },
      };
    });
  return {
    view: undefined,
    methods: new Map(),
    polymorphic: {
      object: viewIn("member", SELF, { type: { ...type, printer: undefined }, place: inMemory(SELF) }),
      pointer: viewIn("label", load(SELF), { type: types.VOID_POINTER, place: inMemory(SELF) }),
    },
  };
}
