// The arguments that a request must have in good shape.

import { errors } from "./errors.js";

type Test = (value: unknown) => boolean;

const isNumber: Test = (value) => typeof value === "number";
const isString: Test = (value) => typeof value === "string";
const isObject = (value: unknown): value is Partial<Record<string, unknown>> =>
  typeof value === "object" && value !== null;
const optional =
  (test: Test): Test =>
  (value) =>
    value === undefined || value === null || test(value);
const listOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);
const breakpointWith =
  (key: string, test: Test): Test =>
  (value) =>
    isObject(value) && test(value[key]) && optional(isString)(value.condition);

const SHAPES = {
  "a number": isNumber,
  "a string": isString,
  "an object": isObject,
  "a list of numbers": optional(listOf(isNumber)),
  "a list of breakpoints with lines": optional(listOf(breakpointWith("line", isNumber))),
  "a list of breakpoints with names": listOf(breakpointWith("name", isString)),
};

const EXPECTED: Partial<Record<string, Record<string, keyof typeof SHAPES>>> = {
  setBreakpoints: { source: "an object", breakpoints: "a list of breakpoints with lines", lines: "a list of numbers" },
  setFunctionBreakpoints: { breakpoints: "a list of breakpoints with names" },
  breakpointLocations: { source: "an object", line: "a number" },
  stackTrace: { threadId: "a number" },
  scopes: { frameId: "a number" },
  variables: { variablesReference: "a number" },
  evaluate: { expression: "a string" },
  completions: { text: "a string", column: "a number" },
};

export function checkArguments(command: string, parameters: Partial<Record<string, unknown>>): void {
  for (const [name, shape] of Object.entries(EXPECTED[command] ?? {})) {
    if (!SHAPES[shape](parameters[name])) throw errors.badArgument(name, shape);
  }
}
