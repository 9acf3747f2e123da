/** What each folder of host/ may import, besides model/ and generated/. */
const MAY_IMPORT = {
  model: [],
  system: [],
  language: [],
  expression: ["language"],
  probe: ["language", "expression"],
  values: ["language", "expression"],
  debuginfo: ["system", "x86"],
  x86: ["system"],
  trace: ["system"],
  sites: ["language", "expression", "debuginfo", "x86"],
  perf: ["system"],
  analysis: ["system", "language", "expression", "trace", "values"],
  export: ["system", "expression", "trace", "values", "analysis"],
  replay: ["system", "language", "expression", "trace", "values"],
  dap: ["system", "language", "expression", "trace", "values", "replay"],
  view: ["system", "language", "expression", "trace", "values", "analysis"],
  target: ["system", "language", "expression", "debuginfo", "sites", "probe", "x86", "trace", "values", "perf"],
  gdb: ["system", "language", "expression", "debuginfo", "sites", "probe", "trace", "values", "target"],
  stat: ["system", "language", "debuginfo", "trace", "values", "perf", "target"],
  profile: ["system", "expression", "debuginfo", "x86", "trace", "values", "perf", "target"],
  heap: ["language"],
  cover: ["system", "debuginfo", "sites", "x86", "values", "target"],
  script: ["system", "language", "expression", "debuginfo", "sites", "trace", "values", "target"],
};

export default {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
      name: `${folder}-imports`,
      severity: "error",
      from: { path: `^host/${folder}/` },
      to: { path: "^host/", pathNot: `^host/(${[folder, "model", "generated", ...allowed].join("|")})/` },
    })),
    {
      name: "only-x86-decodes",
      severity: "error",
      from: { path: "^host/", pathNot: "^host/x86/" },
      to: { path: "node_modules/iced-x86/" },
    },
    { name: "agent-stands-alone", severity: "error", from: { path: "^agent/" }, to: { path: "^host/" } },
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
