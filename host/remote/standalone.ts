// usage: node dist/remote/standalone.js FILE
// Writes the standalone archive as it is handed on: with the manual, and with the licence of each thing in it.

import { execFileSync, spawnSync } from "node:child_process";
import { closeSync, cpSync, existsSync, openSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { PACKAGE_ROOT } from "../system/built-files.js";
import { type Ingredients, packagesNeededBy, writeArchive } from "./archive.js";

const LEVEL = 6;
/** Their code is in the bundle, though their folders are left out. */
const ALSO_BUNDLED = ["@duckdb/node-api"];
const COMMON_LICENCES = "/usr/share/common-licenses";
const LICENCE_FILE = /^(licen[cs]e|copying|notice)/i;

interface Part {
  readonly name: string;
  readonly origin: string;
  readonly licences: readonly string[];
}

function npmPart(folder: string): Part {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Record<
    string,
    string
  >;
  const files = readdirSync(folder).filter((it) => LICENCE_FILE.test(it));
  // A package without such a file states its licence in its manifest alone.
  const licences = (files.length > 0 ? files : ["package.json"]).map((it) => join(folder, it));
  return { name: `${name}-${version}`, origin: `npm, ${license ?? "see its licence"}`, licences };
}

/** The page's libraries are no dependencies of the package, and are named in its script by their paths. */
function packagesOfPage(): string[] {
  const script = readFileSync(join(PACKAGE_ROOT, "dist/page/main.js"), "utf8");
  const names = Array.from(script.matchAll(/^ *\/\/ node_modules\/((?:@[\w.-]+\/)?[\w.-]+)\//gm), ([, name]) => name!);
  return [...packagesNeededBy(PACKAGE_ROOT, names).values()];
}

function nodePart(): Part {
  const prefix = dirname(dirname(realpathSync(process.execPath)));
  const places = ["LICENSE", "share/doc/nodejs/LICENSE", "share/doc/node/LICENSE"].map((it) => join(prefix, it));
  const licences = places.filter((it) => existsSync(it)).slice(0, 1);
  return { name: `node-${process.versions.node}`, origin: "nodejs.org", licences };
}

function debianPart(library: string): Part {
  // dpkg knows some files by their names from before /usr was merged.
  const paths = [realpathSync(library), realpathSync(library).replace(/^\/usr\//, "/")];
  const { stdout } = spawnSync("dpkg-query", ["--search", ...paths], { encoding: "utf8" });
  const [, owner, architecture = ""] = /^([a-z0-9][a-z0-9.+-]+)(:\w+)?: \//m.exec(stdout ?? "") ?? [];
  if (!owner) return { name: basename(library), origin: "no Debian package", licences: [] };
  const format = "--showformat=${source:Package}=${source:Version}";
  const source = execFileSync("dpkg-query", ["--show", format, owner + architecture], { encoding: "utf8" });
  const licences = [`/usr/share/doc/${owner}/copyright`].filter((it) => existsSync(it));
  return { name: owner, origin: `Debian, unchanged: apt-get source ${source}`, licences };
}

function addLicences(folder: string, { packages, libraries }: Ingredients): void {
  const folders = [
    ...packages,
    ...packagesOfPage(),
    ...ALSO_BUNDLED.map((it) => join(PACKAGE_ROOT, "node_modules", it)),
  ];
  const all = [nodePart(), ...libraries.map(debianPart), ...folders.map(npmPart)];
  const parts = [...new Map(all.map((part) => [part.name, part])).values()];
  for (const { name, licences } of parts) {
    if (licences.length === 0) throw new Error(`the licence of ${name} was not found`);
    for (const path of licences) cpSync(realpathSync(path), join(folder, name, basename(path)));
  }
  // Debian's copyright files refer to these for the full texts.
  cpSync(COMMON_LICENCES, join(folder, basename(COMMON_LICENCES)), { recursive: true, verbatimSymlinks: true });
  writeFileSync(join(folder, "INDEX"), parts.map(({ name, origin }) => `${name}: ${origin}\n`).join(""));
}

const path = process.argv[2]!;
const output = openSync(`${path}.new`, "w");
writeArchive(output, LEVEL, (top, taken) => {
  execFileSync("strip", ["--strip-all", join(top, "libexec/node.bin")], { stdio: "pipe" });
  for (const name of ["README.md", "docs"]) cpSync(join(PACKAGE_ROOT, name), join(top, name), { recursive: true });
  addLicences(join(top, "licenses"), taken);
});
closeSync(output);
renameSync(`${path}.new`, path);
