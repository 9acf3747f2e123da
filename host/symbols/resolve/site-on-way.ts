// Moves a site back to one of the ways that lead to its instruction.

import { fileAddress } from "../../model/address.js";
import { GENERAL_REGISTERS } from "../../model/registers.js";
import type { Term } from "../../model/term.js";
import { inMemory, inWord, type Place, type Scope, type Variable } from "../../model/value.js";
import type { Approach } from "../../x86/index.js";
import type { Site } from "../site.js";

function termBefore(term: Term, way: Approach): Term {
  switch (term.op) {
    case "register": {
      const name = GENERAL_REGISTERS.find((it) => it === term.register);
      return name ? way.registerAt(name) : term;
    }
    case "load":
      return { ...term, address: termBefore(term.address, way) };
    case "unary":
      return { ...term, operand: termBefore(term.operand, way) };
    case "binary":
      return { ...term, left: termBefore(term.left, way), right: termBefore(term.right, way) };
    case "select": {
      const [condition, then, otherwise] = [term.condition, term.then, term.otherwise].map((it) => termBefore(it, way));
      return { op: "select", condition: condition!, then: then!, otherwise: otherwise! };
    }
    default:
      return term;
  }
}

function placeBefore(place: Place, way: Approach): Place {
  switch (place.kind) {
    case "memory":
      return inMemory(termBefore(place.address, way));
    case "word":
      return inWord(termBefore(place.term, way));
    case "pieces":
      return { ...place, pieces: place.pieces.map((it) => ({ ...it, place: placeBefore(it.place, way) })) };
    case "implicitPointer":
      return { ...place, target: placeBefore(place.target, way) };
    default:
      return place;
  }
}

/** A site on a way to `site`, whose variables are as they will be there. */
export function siteOnWay(site: Site, way: Approach): Site {
  const before = (it: Variable): Variable => ({
    ...it,
    place: placeBefore(it.place, way),
    ...(it.length && { length: termBefore(it.length, way) }),
  });
  const scope = (): Scope => {
    const there = site.scope();
    return {
      pc: site.module.addressTerm(way.address),
      language: there.language,
      atCall: false,
      frameAddress: termBefore(there.frameAddress, way),
      parameters: there.parameters.map(before),
      locals: there.locals.map(before),
      global: (name) => there.global(name),
      type: (name) => there.type(name),
      macro: (name) => there.macro?.(name),
      errno: () => there.errno(),
    };
  };
  return { ...site, address: fileAddress(way.address), when: way.when, scope };
}
