// DWARF's numbers, under the names that dwarf.h gives them after its DW_ prefix.

// prettier-ignore
export const TAG = {
  arrayType: 0x01, classType: 0x02, enumerationType: 0x04, formalParameter: 0x05, lexicalBlock: 0x0b, member: 0x0d,
  pointerType: 0x0f, referenceType: 0x10, structureType: 0x13, subroutineType: 0x15, typedef: 0x16, unionType: 0x17,
  unspecifiedParameters: 0x18, variant: 0x19, inheritance: 0x1c, inlinedSubroutine: 0x1d, ptrToMemberType: 0x1f,
  subrangeType: 0x21, baseType: 0x24, constType: 0x26, constant: 0x27, enumerator: 0x28, subprogram: 0x2e,
  templateTypeParameter: 0x2f, variantPart: 0x33, variable: 0x34, volatileType: 0x35, restrictType: 0x37,
  namespace: 0x39, unspecifiedType: 0x3b, partialUnit: 0x3c, importedUnit: 0x3d, rvalueReferenceType: 0x42,
  atomicType: 0x47, callSite: 0x48, immutableType: 0x4b, gnuFormalParameterPack: 0x4108, gnuCallSite: 0x4109,
  importedDeclaration: 0x08, stringType: 0x12, commonBlock: 0x1a, module: 0x1e, label: 0x0a,
  templateValueParameter: 0x30, gnuTemplateParameterPack: 0x4107,
} as const;

// prettier-ignore
export const AT = {
  location: 0x02, byteSize: 0x0b, bitOffset: 0x0c, bitSize: 0x0d, stmtList: 0x10, lowPc: 0x11, language: 0x13,
  discr: 0x15, discrValue: 0x16, import: 0x18, compDir: 0x1b, constValue: 0x1c, lowerBound: 0x22, producer: 0x25,
  prototyped: 0x27, upperBound: 0x2f, abstractOrigin: 0x31, artificial: 0x34, callingConvention: 0x36, count: 0x37,
  dataMemberLocation: 0x38, declColumn: 0x39, declFile: 0x3a, declLine: 0x3b, declaration: 0x3c, encoding: 0x3e,
  external: 0x3f, frameBase: 0x40, specification: 0x47, type: 0x49, virtuality: 0x4c, entryPc: 0x52, ranges: 0x55,
  callColumn: 0x57, callFile: 0x58, callLine: 0x59, signature: 0x69, dataBitOffset: 0x6b, enumClass: 0x6d,
  linkageName: 0x6e, addrBase: 0x73, dwoName: 0x76, alignment: 0x88, deleted: 0x8a, defaulted: 0x8b,
  loclistsBase: 0x8c, mipsLinkageName: 0x2007, gnuVector: 0x2107, gnuDwoName: 0x2130, gnuAddrBase: 0x2133,
  gnuLocviews: 0x2137, gnuEntryView: 0x2138, variableParameter: 0x4b, goKind: 0x2900, goPackageName: 0x2905,
  containingType: 0x1d, goKey: 0x2901, goElem: 0x2902, goRuntimeType: 0x2904, highPc: 0x12, rnglistsBase: 0x74, gnuRangesBase: 0x2132,
  ordering: 0x09, stringLength: 0x19, bitStride: 0x2e, allocated: 0x4e, associated: 0x4f, dataLocation: 0x50,
  byteStride: 0x51, objectPointer: 0x64, stringLengthByteSize: 0x70, callAllCalls: 0x7a,
  macroInfo: 0x43, strOffsetsBase: 0x72, macros: 0x79, gnuMacros: 0x2119, goClosureOffset: 0x2907,
} as const;

// prettier-ignore
export const FORM = {
  block2: 0x03, block4: 0x04, data2: 0x05, data4: 0x06, data8: 0x07, string: 0x08, block: 0x09, block1: 0x0a,
  data1: 0x0b, sdata: 0x0d, udata: 0x0f, secOffset: 0x17, exprloc: 0x18, data16: 0x1e, lineStrp: 0x1f,
  implicitConst: 0x21, loclistx: 0x22, refSig8: 0x20, rnglistx: 0x23, addrx: 0x1b, addrx1: 0x29, addrx2: 0x2a,
  addrx3: 0x2b, addrx4: 0x2c, gnuAddrIndex: 0x1f01,
} as const;

// prettier-ignore
export const ATE = {
  boolean: 0x2, complexFloat: 0x3, float: 0x4, signed: 0x5, signedChar: 0x6, unsigned: 0x7, unsignedChar: 0x8,
  utf: 0x10,
} as const;

export const CC = { normal: 0x1, nocall: 0x3, passByReference: 0x4 } as const;

export const UT = { type: 0x02, splitType: 0x06 } as const;

// prettier-ignore
export const LLE = {
  endOfList: 0x0, baseAddressx: 0x1, startxEndx: 0x2, startxLength: 0x3, offsetPair: 0x4, defaultLocation: 0x5,
  baseAddress: 0x6, startEnd: 0x7, startLength: 0x8,
} as const;

// prettier-ignore
export const LNS = {
  copy: 1, advancePc: 2, advanceLine: 3, setFile: 4, setColumn: 5, negateStmt: 6, constAddPc: 8, fixedAdvancePc: 9,
  setPrologueEnd: 10,
} as const;

export const LNE = { endSequence: 1, setAddress: 2 } as const;

export const LNCT = { path: 0x1, directoryIndex: 0x2, md5: 0x5 } as const;

// prettier-ignore
export const OP = {
  addr: 0x03, deref: 0x06, const1u: 0x08, const8s: 0x0f, constu: 0x10, consts: 0x11, dup: 0x12, drop: 0x13, over: 0x14,
  pick: 0x15, swap: 0x16, rot: 0x17, abs: 0x19, and: 0x1a, div: 0x1b, minus: 0x1c, mod: 0x1d, mul: 0x1e, neg: 0x1f,
  not: 0x20, or: 0x21, plus: 0x22, plusUconst: 0x23, shl: 0x24, shr: 0x25, shra: 0x26, xor: 0x27, bra: 0x28, eq: 0x29,
  ge: 0x2a, gt: 0x2b, le: 0x2c, lt: 0x2d, ne: 0x2e, skip: 0x2f, lit0: 0x30, lit31: 0x4f, reg0: 0x50, reg31: 0x6f,
  breg0: 0x70, breg31: 0x8f, regx: 0x90, fbreg: 0x91, bregx: 0x92, piece: 0x93, derefSize: 0x94, nop: 0x96,
  pushObjectAddress: 0x97, call4: 0x99, formTlsAddress: 0x9b,
  callFrameCfa: 0x9c, bitPiece: 0x9d, implicitValue: 0x9e, stackValue: 0x9f, implicitPointer: 0xa0, addrx: 0xa1,
  constx: 0xa2, entryValue: 0xa3, constType: 0xa4, regvalType: 0xa5, derefType: 0xa6, convert: 0xa8, reinterpret: 0xa9,
  gnuPushTlsAddress: 0xe0, gnuUninit: 0xf0, gnuImplicitPointer: 0xf2, gnuEntryValue: 0xf3, gnuConstType: 0xf4,
  gnuRegvalType: 0xf5, gnuDerefType: 0xf6, gnuConvert: 0xf7, gnuReinterpret: 0xf9, gnuParameterRef: 0xfa,
  gnuAddrIndex: 0xfb, gnuConstIndex: 0xfc, gnuVariableValue: 0xfd,
} as const;

export const DEFAULTED_IN_CLASS = 1;

/** Values of DW_AT_go_kind, which are those of `reflect.Kind`. */
export const GO_KIND = {
  chan: 18,
  func: 19,
  interface: 20,
  map: 21,
  slice: 23,
  string: 24,
  unsafePointer: 26,
} as const;

/** Values of DW_AT_language: each edition of a language has its own. */
export const LANGUAGES = {
  c: [0x01, 0x02, 0x0c, 0x1d, 0x2c],
  "c++": [0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b],
  rust: [0x1c],
  go: [0x16],
  fortran: [0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d],
} as const;

/** The languages whose arrays start at 1 unless they say otherwise: also Ada, COBOL, Pascal, Modula, PL/I and Julia. */
export const ONE_BASED: readonly number[] = [
  ...LANGUAGES.fortran,
  0x03,
  0x0d,
  0x05,
  0x06,
  0x09,
  0x0a,
  0x17,
  0x0f,
  0x1f,
];

/** A value of DW_AT_ordering. */
export const COLUMN_MAJOR = 1;

export const ADDRESS_SIZE = 8;
