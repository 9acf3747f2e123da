// Builds a user's script with Frida's compiler, in a Frida helper of its own, and finds places in its source again.

import { accessSync, constants, readFileSync, realpathSync } from "node:fs";
import { SourceMap, type SourceMapPayload } from "node:module";
import { tmpdir } from "node:os";
import { relative, resolve } from "node:path";
import { BUILT_FILES } from "../../system/built-files.js";
import { unlessFailed } from "../../system/errno.js";
import { FridaHelper } from "../helper/frida-helper.js";
import type { Compiled, Diagnostic } from "../helper/protocol.js";
import { errors } from "./errors.js";
import { LIBRARY_MODULE, ON_EVALUATION, SCRIPT_MODULE } from "./protocol.js";

const EXTENSION = /\.(ts|js|mjs)$/;
/** As the bundler prints them. A `while` that ends in `);` may be that of a `do`. */
const LOOP = /^ *(?=for \(|do\b|while \((?!.*\);$))/;
const END_OF_STATEMENT = /[;{}]$|^\/\/ /;
const MOST_FRAMES = 6;
/** Frida's own stand-ins for Node's modules have names of this form. */
const SHIM = /^frida-[\w-]+:/;

/** Frida's format for a set of modules: a list of their sizes and names, and then each. */
const BUNDLE = { mark: "📦\n", separator: "\n✄\n", alias: "\n↻ " };

/** A bundle of one module, which others import by `alias`. */
export const bundleOf = (name: string, alias: string, code: string): string =>
  `${BUNDLE.mark}${Buffer.byteLength(code)} ${name}${BUNDLE.alias}${alias}${BUNDLE.separator}${code}`;

function modulesIn(bundle: string): string[] {
  const bytes = Buffer.from(bundle);
  let at = bytes.indexOf(BUNDLE.separator);
  return Array.from(bytes.toString("utf8", 0, at).matchAll(/^\d+/gm), ([size]) => {
    const start = at + Buffer.byteLength(BUNDLE.separator);
    return bytes.toString("utf8", start, (at = start + Number(size)));
  });
}

/** The compiler takes its options, and the way to tracepin's types, only from a project that holds the entry point. */
function projectFor(file: string): Record<string, string> {
  const compilerOptions = {
    paths: { [LIBRARY_MODULE]: [BUILT_FILES.scriptTypes] },
    module: "preserve",
    moduleResolution: "bundler",
    allowImportingTsExtensions: true,
    rewriteRelativeImportExtensions: false,
    resolveJsonModule: true,
  };
  return {
    "package.json": JSON.stringify({ type: "module" }),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    // Or JavaScript could not be imported without types.
    "untyped.d.ts": 'declare module "*";',
    "entry.ts": `/// <reference path="untyped.d.ts" />\n// @ts-ignore\nimport ${JSON.stringify(file)};\n`,
  };
}

/** As the user would write it. */
function shown(file: string): string {
  const nearby = relative(process.cwd(), file);
  return nearby.startsWith("..") ? file : nearby;
}

export class CompiledScript {
  /** One module, for Frida's `Script.load`. */
  readonly source: string;
  /** The user's own, without those of packages. */
  readonly files: readonly string[];
  readonly #map: SourceMap;
  readonly #project: string;

  constructor(
    readonly path: string,
    { bundle, project }: Compiled,
  ) {
    const [code, map] = modulesIn(bundle!);
    const payload = JSON.parse(map!) as SourceMapPayload;
    this.#map = new SourceMap(payload);
    const lines = code!.split("\n").map((line, number, all) => this.#withPlacedLoop(line, number, all[number - 1]));
    this.source = [`${ON_EVALUATION}();`, ...lines].join("\n");
    this.#project = project;
    this.files = payload.sources.flatMap((source) => this.#ownFile(source) ?? []);
  }

  /** The frames of a QuickJS stack that are in the user's files, as `FILE:LINE:COLUMN`. At least the script's name. */
  placesIn(stack: string): string[] {
    const frames = stack.matchAll(new RegExp(`\\(${SCRIPT_MODULE}:(\\d+)(?::(\\d+))?\\)$`, "gm"));
    const places = Array.from(frames).flatMap(([, line, column = "1"]) => {
      // The first line is the call of ON_EVALUATION, and a source map counts from zero.
      const entry = this.#map.findEntry(Number(line) - 2, Number(column) - 1);
      const file = "originalSource" in entry && this.#ownFile(entry.originalSource);
      return file ? [`${shown(file)}:${entry.originalLine + 1}:${entry.originalColumn + 1}`] : [];
    });
    return places.length > 0 ? [...new Set(places)].slice(0, MOST_FRAMES) : [this.path];
  }

  /** QuickJS places an interrupted loop at the last name before it, so each loop is given a name on its own line. */
  #withPlacedLoop(line: string, number: number, previous = ""): string {
    const indent = LOOP.exec(line)?.[0].length;
    if (indent === undefined || !END_OF_STATEMENT.test(previous)) return line;
    // The map has no entry for a line within a string.
    const entry = this.#map.findEntry(number, indent);
    return "generatedLine" in entry && entry.generatedLine === number ? `NaN;${line}` : line;
  }

  #ownFile(source: string): string | undefined {
    const file = resolve(this.#project, source);
    return SHIM.test(source) || file.includes("/node_modules/") || file.startsWith(this.#project) ? undefined : file;
  }
}

/** The bundler's places in a TypeScript file are those of the JavaScript that was made of it. */
function placeOfImport(file: string, name: string): string | undefined {
  const lines = unlessFailed(() => readFileSync(file, "utf8"))?.split("\n") ?? [];
  const columns = lines.map((line) => line.replaceAll("'", '"').indexOf(name));
  const index = columns.findIndex((column) => column >= 0);
  return index < 0 ? undefined : `${index + 1}:${columns[index]! + 1}`;
}

function describe({ file, text }: Diagnostic, project: string, path: string): string {
  if (!file) return `${path}: ${text}`;
  const source = resolve(project, file.path);
  const [, unresolved] = /^Could not resolve (".*")/.exec(text) ?? [];
  // TypeScript counts lines from zero, and the bundler from one.
  const place = `${file.line + Number(source.endsWith(".ts"))}:${file.character + 1}`;
  return `${shown(source)}:${(unresolved && placeOfImport(source, unresolved)) ?? place}: ${text}`;
}

export async function compileScript(path: string): Promise<CompiledScript> {
  let file: string;
  try {
    accessSync((file = realpathSync(path)), constants.R_OK);
  } catch (error) {
    throw errors.unreadable(path, error);
  }
  if (!EXTENSION.test(file)) throw errors.notAScript(path);
  const helper = await FridaHelper.start();
  try {
    const compiled = await helper.compile({ under: tmpdir(), files: projectFor(file), external: LIBRARY_MODULE });
    if (compiled.bundle) return new CompiledScript(path, compiled);
    const { diagnostics, project } = compiled;
    const mistakes = diagnostics.filter(({ category }) => category === "error");
    const placed = mistakes.some(({ file }) => file) ? mistakes.filter(({ file }) => file) : mistakes;
    throw errors.notCompiled(placed.map((it) => describe(it, project, path)));
  } finally {
    helper.close();
  }
}
