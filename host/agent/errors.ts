import { DOCTOR, refused, TracepinError } from "../model/error.js";
import { errors as tracerErrors } from "../tracer/errors.js";

export const errors = {
  ...tracerErrors,
  hasFrida: (pid: number) =>
    refused(`process ${pid} holds a Frida agent already, and two can abort it`, "end the other Frida session first"),
  helperMissing: (why: string) =>
    new TracepinError("engine", `the Frida helper could not be installed: ${why}`, [
      "it needs python3 with venv (Debian: python3-venv), and the package `frida` from PyPI",
      "a run without --agent does not need Frida",
      DOCTOR,
    ]),
  helperFailed: (why: string) => new TracepinError("engine", `the Frida helper failed: ${why}`, [DOCTOR]),
  agentFailed: (why: string) => new TracepinError("engine", `the agent in the process failed: ${why}`),
  agentSilent: (pid: number) =>
    new TracepinError("engine", `the agent in process ${pid} does not answer; the process may be stopped`),
};
