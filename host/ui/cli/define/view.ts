import { type Command, InvalidArgumentError } from "commander";
import { lazily, reader } from "../../../command/options.js";

const MAX_PORT = 65_535;

function parsePort(text: string): number {
  if (/^\s*\d+\s*$/.test(text) && Number(text) <= MAX_PORT) return Number(text);
  throw new InvalidArgumentError(`Write a number from 0 to ${MAX_PORT}.`);
}

export function defineViewCommand(tracepin: Command): void {
  reader(tracepin, "view")
    .description("show a trace in a browser, and print its URL")
    .option("--port <n>", "listen on this port of 127.0.0.1 (default: any that is free)", parsePort)
    .option("--no-open", "do not start a browser")
    .action(lazily(() => import("../view.js")));
}
