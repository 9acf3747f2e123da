/** In the order of their DWARF numbers. */
// prettier-ignore
export const GENERAL_REGISTERS = [
  "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
] as const;

export type GeneralRegister = (typeof GENERAL_REGISTERS)[number];

/** The registers that a probe reads whole. `rip` is not one: at a site it is a constant. */
export type WordRegister = GeneralRegister | "eflags" | "fs_base";

/** Where the System V ABI passes integers and pointers. */
export const ARGUMENT_REGISTERS: readonly GeneralRegister[] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];

/** Where Go's own convention passes them. */
// prettier-ignore
export const GO_ARGUMENT_REGISTERS: readonly GeneralRegister[] = [
  "rax", "rbx", "rcx", "rdi", "rsi", "r8", "r9", "r10", "r11",
];

/** A leaf function may keep live data in this many bytes under rsp. */
export const RED_ZONE = 128;

export const XMM_WORDS = 2;
