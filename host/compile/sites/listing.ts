// What `list` shows: functions and USDT probes, or for a pattern that names a provider, that provider's events.

import { hex } from "../../model/address.js";
import { groupBy } from "../../model/memo.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { positionsIn } from "../../symbols/resolve/addresses.js";
import { parseLocation } from "../language/tracepoint.js";
import { callersNamed, importCalls } from "./imports.js";
import { systemCallsMade } from "./system-calls.js";
import { argumentTypes } from "./usdt-operands.js";
import { type UsdtPattern, usdtProbes } from "./usdt.js";

interface InCode {
  readonly function: string | null;
  readonly module: string;
  readonly address: string;
}

interface InSource extends InCode {
  readonly file: string | null;
  readonly line: number | null;
}

export type Listed =
  | ({ readonly kind: "function"; readonly size: number } & InSource)
  | ({
      readonly kind: "usdt";
      readonly provider: string;
      readonly name: string;
      readonly arguments: string[];
    } & InSource)
  | ({ readonly kind: "plt" } & InCode)
  | {
      readonly kind: "syscall";
      readonly name: string;
      readonly number: number;
      readonly parameters: string[];
      readonly sites: number;
    };

const NAMES_PROVIDER = /^\s*(usdt|syscall|plt):(?!:)/;

function functions(program: Program, pattern: string): Listed[] {
  return program.functions(pattern).map(({ name, module, address, size, file = null, line = null }) => {
    return { kind: "function", function: name, module, address: hex(address), size, file, line };
  });
}

function probes({ image }: Program, modules: readonly ObjectFile[], pattern: UsdtPattern): Listed[] {
  return usdtProbes(modules, pattern).map(({ module, provider, name, address, operands }) => {
    const { function: within = null, file = null, line = null } = positionsIn(module, address)[0] ?? {};
    const place = { function: within, module: module.name, address: hex(image.live(module, address)), file, line };
    return { kind: "usdt", provider, name, arguments: argumentTypes(operands), ...place };
  });
}

function imports({ image }: Program, modules: readonly ObjectFile[], glob: string): Listed[] {
  return modules.flatMap((module) =>
    Array.from(
      groupBy(importCalls(module, glob), ({ name }) => name),
      ([name, [first]]): Listed => {
        return {
          kind: "plt",
          function: name,
          module: module.name,
          address: hex(image.live(module, first!.instruction.address)),
        };
      },
    ),
  );
}

export function listMatching(program: Program, pattern: string): Listed[] {
  const location = NAMES_PROVIDER.test(pattern) ? parseLocation(pattern) : undefined;
  switch (location?.kind) {
    case "usdt":
      return probes(program, program.modulesMatching(location.module), location);
    case "plt":
      return imports(program, callersNamed(program, location.module), location.name);
    case "syscall":
      return systemCallsMade(program.modules, location.name).map(({ number, signature, sites }) => {
        const parameters = signature.parameters?.map(({ name }) => name) ?? [];
        return { kind: "syscall", name: signature.name, number, parameters, sites };
      });
    default: {
      const [, module, name = pattern] = /^([^!]+)(?<!operator|\[)!(.*)$/.exec(pattern) ?? [];
      return [
        ...functions(program, pattern),
        ...probes(program, program.modulesMatching(module), { provider: "*", name: name || "*" }),
      ];
    }
  }
}
