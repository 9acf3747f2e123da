import { refused, TracepinError, usage } from "../../model/error.js";
import { describeSystemError } from "../../system/errno.js";

export const errors = {
  cannotListen: (port: number, cause: unknown) =>
    refused(
      `cannot listen on port ${port}: ${describeSystemError(cause)}`,
      "choose another with --port N, or leave that out to take any free one",
    ),
  noPage: (cause: unknown) =>
    new TracepinError("engine", `cannot read the page's own files: ${describeSystemError(cause)}`, [
      "`npm run build` makes them",
    ]),
  badParameter: (name: string, expected: string) => usage(`the parameter \`${name}\` must be ${expected}`),
  noFrame: (frame: number) => usage(`the trace has no snapshot #${frame}`),
  noPart: (path: string) => usage(`the value has no part ${path}`),
  notNumeric: (expression: string, type: string) =>
    new TracepinError("expression", `\`${expression}\` is not a number: its type is ${type}`, [
      "plot a member, an element or a comparison, or cast a pointer to long",
    ]),
};
