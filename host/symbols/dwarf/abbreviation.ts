import { NULL, type Pointer } from "../native.js";
import { AT } from "./constants.js";
import { libdw } from "./libdw.js";

/** What the entries of one form have in common. Most questions are about an attribute that is absent, and end here. */
export class Abbreviation {
  #attributes: readonly number[] | undefined;

  /** `pointer` is libdw's, and NULL for a damaged entry. */
  constructor(
    readonly pointer: Pointer,
    readonly tag: number,
  ) {}

  has(attribute: number): boolean {
    return (this.#attributes ??= this.#readAttributes()).includes(attribute);
  }

  /** Whether its entries take attributes from others. */
  get inherits(): boolean {
    return this.has(AT.abstractOrigin) || this.has(AT.specification);
  }

  #readAttributes(): number[] {
    const { results, dwarf_getabbrevattr } = libdw();
    // The other slots may hold what a caller is in the middle of.
    const code = results[4];
    const codes: number[] = [];
    while (this.pointer !== NULL && dwarf_getabbrevattr(this.pointer, codes.length, code.cleared(), NULL, NULL) === 0)
      codes.push(code.word());
    return codes;
  }
}
