// Preloaded into tracepin, it stands in for a kernel that the tests cannot have.
// MOCK_FILES gives the text of files by their paths. MOCK_NO_PERF refuses every perf event.
import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { constants } from "node:os";
import process from "node:process";

const koffi = createRequire(import.meta.url)("koffi");

const PERF_EVENT_OPEN = 298;

const files = new Map(Object.entries(JSON.parse(process.env.MOCK_FILES)));
const { readFileSync } = fs;
fs.readFileSync = (path, ...rest) => files.get(path) ?? readFileSync(path, ...rest);
syncBuiltinESMExports();

function refusing(call) {
  return (number, ...rest) =>
    number === PERF_EVENT_OPEN ? (koffi.errno(constants.errno.EACCES), -1) : call(number, ...rest);
}

if (process.env.MOCK_NO_PERF) {
  const { load } = koffi;
  koffi.load = (...names) => {
    const library = load(...names);
    const func = (...words) => (words[0] === "syscall" ? refusing(library.func(...words)) : library.func(...words));
    return Object.create(library, { func: { value: func } });
  };
}
