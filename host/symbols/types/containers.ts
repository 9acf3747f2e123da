// Recognises the standard containers. Their fields are found by name, so the layout may change between releases.

import type { Contents, IntegerType, Member, StructType, Type, TypeLink } from "../../model/type.js";
import { ADDRESS_SIZE, GO_KIND } from "../dwarf/constants.js";

type Field = Pick<Member, "type" | "offset">;

export const CHAR: IntegerType = { kind: "integer", name: "char", size: 1, signed: true, role: "char" };
const BYTE: IntegerType = { kind: "integer", name: "u8", size: 1, signed: false, role: "number" };

const LIBSTDCXX_STRING = /^std::(__cxx11::)?basic_string</;
const LIBSTDCXX_STRING_VIEW = /^std::basic_string_view</;
const LIBSTDCXX_VECTOR = /^std::vector<(?!bool\b *[,>])/;
const RUST_POINTER = String.raw`^(&(mut )?|\*(const|mut) |alloc::boxed::Box<)`;
const RUST_STR = new RegExp(String.raw`${RUST_POINTER}str\b(?!:)`);
const RUST_SLICE = new RegExp(String.raw`${RUST_POINTER}\[`);

/** The first field that `wanted` accepts, looking into bases and nested structs. */
function findField(members: readonly Member[], wanted: (member: Member) => boolean): Field | undefined {
  for (const member of members) {
    if (wanted(member)) return member;
    const inner = member.type.kind === "struct" ? findField(member.type.members, wanted) : undefined;
    if (inner) return { type: inner.type, offset: member.offset + inner.offset };
  }
  return undefined;
}

function describe(
  pointer: Field | undefined,
  extent: Field | undefined,
  options: { text?: boolean; element?: TypeLink } = {},
): Contents | undefined {
  if (pointer?.type.kind !== "pointer" || extent?.type.size !== ADDRESS_SIZE) return undefined;
  return {
    element: options.element ?? pointer.type.target,
    text: options.text ?? false,
    pointerOffset: pointer.offset,
    extent: { kind: extent.type.kind === "pointer" ? "end" : "count", offset: extent.offset },
  };
}

/** `firstArgument` is the type's first template argument. */
export function contentsOf(name: string, members: readonly Member[], firstArgument: TypeLink): Contents | undefined {
  const field = (wanted: string): Field | undefined => findField(members, (it) => it.name === wanted);
  const anyPointer = (): Field | undefined => findField(members, (it) => it.type.kind === "pointer");
  const text = /^[^<]*<char(8_t)?[,>]/.test(name);
  if (LIBSTDCXX_STRING.test(name)) return describe(field("_M_p"), field("_M_string_length"), { text });
  if (LIBSTDCXX_STRING_VIEW.test(name)) return describe(field("_M_str"), field("_M_len"), { text });
  if (LIBSTDCXX_VECTOR.test(name)) return describe(field("_M_start"), field("_M_finish"));
  if (RUST_STR.test(name)) return describe(field("data_ptr"), field("length"), { text: true });
  if (RUST_SLICE.test(name)) return describe(field("data_ptr"), field("length"));
  if (name === "alloc::string::String")
    return describe(anyPointer(), field("len"), { text: true, element: { type: BYTE } });
  if (name.startsWith("alloc::vec::Vec<")) return describe(anyPointer(), field("len"), { element: firstArgument });
  return undefined;
}

/** A Go string or slice opens with its pointer and its length. */
export function goContentsOf(kind: number | undefined, [pointer, length]: readonly Member[]): Contents | undefined {
  const text = kind === GO_KIND.string;
  return text || kind === GO_KIND.slice ? describe(pointer, length, { text }) : undefined;
}

const STRING_SIZE = 32;

/** clang leaves the definition of std::string, or of its parts, to libstdc++, whose ABI fixes this layout. */
export function undefinedContainer(name: string): StructType | undefined {
  if (!/^std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> ?>$/.test(name))
    return undefined;
  const pointer: Type = { kind: "pointer", name: "char *", size: ADDRESS_SIZE, target: { type: CHAR } };
  const length: Type = { kind: "integer", name: "size_t", size: ADDRESS_SIZE, signed: false, role: "number" };
  const members = [
    { name: "_M_p", type: pointer, offset: 0 },
    { name: "_M_string_length", type: length, offset: ADDRESS_SIZE },
  ];
  return { kind: "struct", name, size: STRING_SIZE, members, contents: contentsOf(name, members, { type: CHAR }) };
}
