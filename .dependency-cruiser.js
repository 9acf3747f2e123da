/** What each folder of host/ may import, besides model/ and generated/. */
const MAY_IMPORT = {
  model: [],
  system: [],
  language: [],
  expression: ["language"],
  probe: ["language", "expression"],
  values: ["language", "expression"],
  debuginfo: ["system"],
  x86: [],
  trace: ["system"],
  analysis: ["trace", "values"],
  replay: ["language", "expression", "trace", "values"],
  target: ["system", "language", "debuginfo", "probe", "x86", "trace", "values"],
};

export default {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
      name: `${folder}-imports`,
      severity: "error",
      from: { path: `^host/${folder}/` },
      to: { path: "^host/", pathNot: `^host/(${[folder, "model", "generated", ...allowed].join("|")})/` },
    })),
    { name: "agent-stands-alone", severity: "error", from: { path: "^agent/" }, to: { path: "^host/" } },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
    { name: "no-unresolved", severity: "error", from: {}, to: { couldNotResolve: true } },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
