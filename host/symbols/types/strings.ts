import type { IntegerType, StructType, Type } from "../../model/type.js";
import { ADDRESS_SIZE } from "../dwarf/constants.js";

export const CHAR: IntegerType = { kind: "integer", name: "char", size: 1, signed: true, role: "char" };
const POINTER: Type = { kind: "pointer", name: "char *", size: ADDRESS_SIZE, target: { type: CHAR } };
const SIZE: Type = { kind: "integer", name: "size_t", size: ADDRESS_SIZE, signed: false, role: "number" };

/** By the inline namespace that stands for an ABI: the size in words, and the first of them. */
const LAYOUTS: Partial<Record<string, { words: number; members: Record<string, Type> }>> = {
  __cxx11: { words: 4, members: { _M_p: POINTER, _M_string_length: SIZE } },
  __1: { words: 3, members: { __cap_: SIZE, __size_: SIZE, __data_: POINTER } },
};

/** clang leaves the definition of std::string to the library, whose ABI fixes its layout. */
export function undefinedString(name: string): StructType | undefined {
  const [, abi = ""] =
    /^std::(\w+)::basic_string<char, std::(\w+::)?char_traits<char>, std::(\w+::)?allocator<char> ?>$/.exec(name) ?? [];
  const layout = LAYOUTS[abi];
  if (!layout) return undefined;
  const members = Object.entries(layout.members).map(([name, type], at) => ({ name, type, offset: at * ADDRESS_SIZE }));
  return { kind: "struct", name, size: layout.words * ADDRESS_SIZE, members };
}
