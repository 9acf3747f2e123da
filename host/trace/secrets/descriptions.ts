// A probe's description can hold secrets too: a variable that the compiler made a constant, and a literal that one is
// compared with. Here they are left out. Other places stay, so that whoever takes up a dead host's recording can mask the rest.

import { termsOfPlace } from "../../compile/expression/places.js";
import { distinctNamer } from "../../compile/expression/shape.js";
import type { Collected, Collection, KeptScope } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import type { Field } from "../../model/probe.js";
import { isStatic, missing, subterms, type Term } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import { absent, type Place, type Value, type Variable } from "../../model/value.js";
import { reasons } from "../values/absence.js";
import { isSecretItem } from "./finders.js";
import type { NameTest } from "./names.js";
import { maskSource } from "./texts.js";

const HIDDEN = absent(reasons.redacted);
const WITH_LITERALS: readonly Term["op"][] = ["compareText", "searchText", "matchText", "search"];

const literalsIn = (terms: readonly Term[]): Term[] =>
  [...subterms(terms)].filter(({ op }) => WITH_LITERALS.includes(op));

function withoutConstants(place: Place): Place {
  switch (place.kind) {
    case "bytes":
      return HIDDEN;
    case "word":
      return isStatic(place.term) ? HIDDEN : place;
    case "pieces":
      return { ...place, pieces: place.pieces.map((it) => ({ ...it, place: withoutConstants(it.place) })) };
    case "implicitPointer":
      return { ...place, target: withoutConstants(place.target) };
    default:
      return place;
  }
}

export class Descriptions {
  /** The state variables that a secret is assigned to. */
  readonly secretStates = new Set<string>();

  constructor(private readonly isSecret: NameTest) {}

  /** It has the same layout of records. */
  readonly of = onceEach((collection: Collection): Collection => {
    const { collected, printf, scope, fields } = collection;
    const variables = [
      ...scope.parameters,
      ...scope.locals,
      ...Array.from(scope.globals, ([name, it]) => ({ ...it, name })),
    ];
    const hasSecretConstant = variables.some(
      ({ name, type, place }) => this.isSecret(name) && type.kind !== "pointer" && withoutConstants(place) === HIDDEN,
    );
    const items = hasSecretConstant ? this.#itemsBesideConstant : this.#items;
    const secretTerms = subterms(
      [...collected, ...(printf?.operands ?? [])].flatMap((item) =>
        item.kind !== "stack" && isSecretItem(item, this.isSecret) ? termsOfPlace(item.value.place) : [],
      ),
    );
    for (const term of secretTerms) if (term.op === "state" && term.update) this.secretStates.add(term.name);
    const hasLiteral = (field: Field): boolean =>
      field.kind === "result" && literalsIn([field.term]).some((term) => secretTerms.has(term));
    return {
      ...collection,
      collected: items(collected),
      printf: printf && { ...printf, operands: items(printf.operands) },
      scope: this.#scope(scope),
      fields: fields.some(hasLiteral)
        ? fields.map((it) => (hasLiteral(it) ? { kind: "result", term: missing(reasons.redacted) } : it))
        : fields,
      masksWords: true,
    };
  });

  readonly #items = onceEach((items: readonly Collected[]) => this.#masked(items, false));
  readonly #itemsBesideConstant = onceEach((items: readonly Collected[]) => this.#masked(items, true));

  /** A secret constant may have been folded into any expression that mentions it. */
  #masked(items: readonly Collected[], hasSecretConstant: boolean): Collected[] {
    const distinct = distinctNamer();
    return items.map((item) => {
      if (item.kind === "stack") return item;
      const [name, expression] = [item.name, item.expression].map((it) => it && maskSource(it, this.isSecret));
      const isSecret = isSecretItem(item, this.isSecret);
      const { type, place } = item.value;
      const isHidden = isSecret && (hasSecretConstant || literalsIn(termsOfPlace(place)).length > 0);
      const value = isHidden ? { type, place: HIDDEN } : this.#value(item.value, isSecret);
      return { ...item, name: name === item.name ? item.name : distinct(name!), expression, value };
    });
  }

  readonly #variables = onceEach((variables: readonly Variable[]): Variable[] =>
    variables.map((it) => ({ ...this.#value(it, this.isSecret(it.name)), name: it.name })),
  );

  readonly #hasSecretMember: (type: Type) => boolean = onceEach((type: Type) => {
    if (type.kind === "array") return this.#hasSecretMember(type.element);
    if (type.kind === "variants") return type.variants.some((it) => this.#hasSecretMember(it.type));
    return "members" in type && type.members.some((it) => this.isSecret(it.name) || this.#hasSecretMember(it.type));
  });

  #value(value: Value, isSecret: boolean): Value {
    const { type, place } = value;
    if (place.kind === "memory" || (type.kind === "pointer" && place.kind === "word")) return value;
    const holder = type.kind === "pointer" ? linkedType(type.target) : type;
    return isSecret || this.#hasSecretMember(holder) ? { ...value, place: withoutConstants(place) } : value;
  }

  #values(values: ReadonlyMap<string, Value>, prefix = ""): ReadonlyMap<string, Value> {
    if (values.size === 0) return values;
    return new Map(Array.from(values, ([name, it]) => [name, this.#value(it, this.isSecret(prefix + name))]));
  }

  #scope(scope: KeptScope): KeptScope {
    const { parameters, locals, globals, given, macros, entry } = scope;
    return {
      ...scope,
      parameters: this.#variables(parameters),
      locals: this.#variables(locals),
      globals: this.#values(globals),
      given: given && this.#values(given, "$"),
      macros: macros && new Map([...macros].filter(([name]) => !this.isSecret(name))),
      entry: entry && this.#scope(entry),
    };
  }
}
