// The subroutines that spell network addresses. The bytes are read as words, so the program can make a key of them.

import { wordAt } from "../../compile/expression/places.js";
import { LONG } from "../../compile/expression/types.js";
import { binary, select } from "../../model/arithmetic.js";
import { WORD } from "../../model/record-layout.js";
import { constant, plus, ZERO } from "../../model/term.js";
import { inMemory } from "../../model/value.js";
import { ipText } from "../../trace/values/ip-address.js";
import type { Context } from "./context.js";
import { errors, faults } from "./errors.js";
import { isLocal, termOf, type TextOperand, type WordOperand } from "./instructions.js";
import { chosen, truth } from "./operators.js";
import type { Subroutine } from "./subroutines.js";
import type { Position } from "./syntax.js";
import { requireNumber, stringOf, type Typed } from "./typed.js";

// prettier-ignore
export const NETWORK_CONSTANTS = {
  AF_UNSPEC: 0, AF_UNIX: 1, AF_INET: 2, AF_INET6: 10, IPPROTO_TCP: 6, IPPROTO_UDP: 17, ARPHRD_ETHER: 1, ARPHRD_INFINIBAND: 32,
};

interface Family {
  readonly number: number;
  readonly size: number;
  spell(bytes: Buffer): string;
}

const linkText = (bytes: Buffer): string => bytes.toString("hex").match(/../g)!.join(":");

const IPV4: Family = { number: NETWORK_CONSTANTS.AF_INET, size: 4, spell: ipText };
const IPV6: Family = { number: NETWORK_CONSTANTS.AF_INET6, size: 16, spell: ipText };
/** `inet_ntoa6` gives an IPv4 address that is embedded in an IPv6 one by itself. */
const IPV6_OR_EMBEDDED: Family = { ...IPV6, spell: (bytes) => IPV6.spell(bytes).replace(/.*:(?=.*\.)/, "") };
const LINKS: readonly Family[] = [
  { number: NETWORK_CONSTANTS.ARPHRD_ETHER, size: 6, spell: linkText },
  { number: NETWORK_CONSTANTS.ARPHRD_INFINIBAND, size: 20, spell: linkText },
];

function spelt(
  context: Context,
  families: readonly Family[],
  wanted: WordOperand,
  pointer: Typed,
  at: Position,
): Typed {
  const { type } = requireNumber(pointer);
  if (type.size < LONG.size)
    throw errors.wrongType(pointer.at, "a pointer", type.name, "& gives the address of a value");
  const address = termOf(context.long(pointer));
  const wordCount = Math.ceil(Math.max(...families.map(({ size }) => size)) / WORD);
  // No more is read than the family's addresses have, since the memory may end there.
  const words = Array.from({ length: wordCount }, (_, index) => {
    const start = index * WORD;
    const word = families.reduce((otherwise, { number, size }) => {
      if (size <= start) return otherwise;
      const isChosen = binary("equal", termOf(wanted), constant(number));
      return select(isChosen, wordAt(inMemory(plus(address, start)), Math.min(WORD, size - start)), otherwise);
    }, ZERO);
    return context.word(word);
  });
  const familyOf = (number: bigint): Family | undefined => families.find((it) => BigInt(it.number) === number);
  const { strsize } = context.shared.options;
  const spell = (number: bigint, ...values: bigint[]): string => {
    const family = familyOf(number);
    if (!family) throw faults.badFamily(number);
    return family.spell(Buffer.from(BigUint64Array.from(values).buffer, 0, family.size)).slice(0, strsize);
  };
  const mayFault = isLocal(wanted) || !familyOf(wanted);
  return stringOf(at, context.compute([wanted, ...words], spell, { givesText: true, mayFault }) as TextOperand);
}

const ofFamily = (family: Family): Subroutine => ({
  least: 1,
  most: 1,
  check: (context, [pointer], at) => spelt(context, [family], BigInt(family.number), pointer!, at),
});

/** A second argument that is not zero asks for IPv6's own notation, even for an embedded IPv4 address. */
const inetNtoa6: Subroutine = {
  least: 1,
  most: 2,
  check(context, [pointer, isStrict], at) {
    const as = (family: Family) => (): Typed => ofFamily(family).check(context, [pointer!], at);
    if (!isStrict) return as(IPV6_OR_EMBEDDED)();
    return chosen(context, truth(context, isStrict), [as(IPV6), as(IPV6_OR_EMBEDDED)], at);
  },
};

const ofAny = (families: readonly Family[]): Subroutine => ({
  least: 2,
  most: 2,
  check: (context, [family, pointer], at) => spelt(context, families, context.long(family!), pointer!, at),
});

export const NETWORK_SUBROUTINES = new Map<string, Subroutine>([
  ["inet_ntoa", ofFamily(IPV4)],
  ["inet_ntoa6", inetNtoa6],
  ["inet_ntop", ofAny([IPV4, IPV6])],
  ["link_ntop", ofAny(LINKS)],
]);
