const EXPRESSIONS = ["compile/language/", "compile/expression/"];
const COMPILER = ["system/", "x86/index", "symbols/", "compile/"];
const READER = ["system/", ...EXPRESSIONS, "trace/"];
const BELOW_COMMANDS = [...COMPILER, "process/", "trace/", "tracer/", "agent/", "analysis/", "start", "remote/"];
const TOOLS = ["cover", "heap", "profile", "stat"];

/** What each folder of host/ may import, besides itself, model/ and generated/. */
const MAY_IMPORT = {
  model: [],
  system: [],
  x86: ["system/"],
  symbols: ["system/", "x86/index"],
  "compile/language": [],
  "compile/expression": ["compile/language/"],
  "compile/probe": EXPRESSIONS,
  compile: COMPILER,
  process: ["system/"],
  trace: READER,
  tracer: [...READER, "x86/index", "process/", "compile/tracepoints", "compile/plan-request"],
  agent: [...COMPILER, "process/", "trace/", "tracer/"],
  analysis: READER,
  remote: [...COMPILER, "process/", "trace/", "tracer/", "start"],
  command: BELOW_COMMANDS,
  ...Object.fromEntries(TOOLS.map((tool) => [`tools/${tool}`, [...BELOW_COMMANDS, "command/"]])),
  "tools/script": [...BELOW_COMMANDS, "command/", "tools/profile/"],
  ui: [...BELOW_COMMANDS, "command/", "tools/"],
};

export default {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
      name: `${folder.replace("/", "-")}-imports`,
      severity: "error",
      from: { path: `^host/${folder}/` },
      to: { path: "^host/", pathNot: `^host/(${[`${folder}/`, "model/", "generated/", ...allowed].join("|")})` },
    })),
    {
      name: "tracer-reads-no-dwarf",
      severity: "error",
      from: { path: "^host/tracer/" },
      to: { path: "^host/symbols/", reachable: true },
    },
    {
      name: "only-x86-decodes",
      severity: "error",
      from: { path: "^host/", pathNot: "^host/x86/" },
      to: { path: "node_modules/iced-x86/" },
    },
    {
      name: "agent-stands-alone",
      severity: "error",
      from: { path: "^agent/", pathNot: "^agent/script/" },
      to: { path: "^host/" },
    },
    {
      name: "script-library-only-reads",
      severity: "error",
      from: { path: "^agent/script/" },
      to: { path: "^host/", pathNot: "^host/(model/|generated/|trace/|compile/expression/|agent/script/protocol)" },
    },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
    // Frida is used where the user has installed it.
    { name: "no-unresolved", severity: "error", from: {}, to: { couldNotResolve: true, pathNot: "^frida$" } },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
