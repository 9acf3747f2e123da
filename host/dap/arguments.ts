// The arguments that a request cannot do without.

import { errors } from "./errors.js";

const SHAPES = {
  "a number": (value: unknown): boolean => typeof value === "number",
  "a string": (value: unknown): boolean => typeof value === "string",
  "an object": (value: unknown): boolean => typeof value === "object" && value !== null,
  "a list": Array.isArray,
};

const REQUIRED: Partial<Record<string, Record<string, keyof typeof SHAPES>>> = {
  setBreakpoints: { source: "an object" },
  setFunctionBreakpoints: { breakpoints: "a list" },
  breakpointLocations: { source: "an object", line: "a number" },
  stackTrace: { threadId: "a number" },
  scopes: { frameId: "a number" },
  variables: { variablesReference: "a number" },
  evaluate: { expression: "a string" },
  completions: { text: "a string", column: "a number" },
};

export function checkArguments(command: string, parameters: Partial<Record<string, unknown>>): void {
  for (const [name, shape] of Object.entries(REQUIRED[command] ?? {})) {
    if (!SHAPES[shape](parameters[name])) throw errors.badArgument(name, shape);
  }
}
