// What a printer can ask of the debug information.

import type { Type } from "../../model/type.js";
import type { SourceLanguage } from "../../model/value.js";
import type { TypeSource } from "../../model/view.js";
import { AT, GO_KIND, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { releaseOf } from "../rust/results.js";
import { alignmentOf, entryOf } from "./origins.js";

interface Types {
  typeOf(die: Die | undefined): Type;
  typeNamed(name: string, near: Die): Type | undefined;
  readonly untilDetached: TypeSource["untilDetached"];
}

const GO_KIND_NAMES = new Map<number | undefined, string>(
  Object.entries(GO_KIND).map(([name, kind]) => [kind, `go:${name}`]),
);

export class EntrySource implements TypeSource {
  readonly names: readonly string[];
  readonly language: SourceLanguage | undefined;

  constructor(
    private readonly type: Type,
    private readonly die: Die,
    private readonly types: Types,
  ) {
    this.language = die.unit.language();
    const kind = this.language === "go" ? GO_KIND_NAMES.get(die.number(AT.goKind)) : undefined;
    this.names = kind ? [type.name, kind] : [type.name];
  }

  get isDefinition(): boolean {
    return this.die.tag !== TAG.typedef;
  }

  get rustRelease(): number {
    return releaseOf(this.die.unit);
  }

  argumentsOf(type: Type): readonly (Type | bigint)[] {
    if (this.language === "go") {
      const die = type === this.type ? this.die : entryOf(type);
      return [AT.goKey, AT.goElem].flatMap((code) => die?.reference(code) ?? []).map((it) => this.types.typeOf(it));
    }
    const entry = entryOf(type);
    const described = entry ? this.#parametersOf(entry) : [];
    if (described.length > 0) return described;
    // A class that is only declared, as `std::ratio<1, 1000>` often is, still has numbers in its name.
    const [, numbers] = /<((-?\d+\w*,? ?)+)>$/.exec(entry?.name ?? type.name) ?? [];
    return numbers?.match(/-?\d+/g)?.map(BigInt) ?? [];
  }

  alignmentOf(type: Type): number {
    return alignmentOf(type);
  }

  typeNamed(name: string): Type | undefined {
    return this.types.typeNamed(name, this.die);
  }

  untilDetached<Link extends { load?: unknown }>(link: Link): Link {
    return this.types.untilDetached(link);
  }

  #parametersOf(die: Die): (Type | bigint)[] {
    return die.children().flatMap((child) => {
      if (child.tag === TAG.gnuTemplateParameterPack) return this.#parametersOf(child);
      if (child.tag === TAG.templateTypeParameter) return [this.types.typeOf(child.type)];
      if (child.tag !== TAG.templateValueParameter) return [];
      const value = child.attribute(AT.constValue);
      return [value?.kind === "constant" ? value.value : this.types.typeOf(child.type)];
    });
  }
}
