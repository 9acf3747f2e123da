// usage: resolve PID FUNCTION
// Finds a function's sites and reads their parameters, and does nothing else, so that the whole process can be timed.

import { Program } from "#symbols";

const [pid, name = ""] = process.argv.slice(2);
const sites = Program.ofProcess(Number(pid)).resolve({ kind: "function", name });
console.log(sites.flatMap((site) => site.scope().parameters.map((parameter) => parameter.name)).join());
