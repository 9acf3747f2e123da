// Notes the checksum of each source file that a run's snapshots name, so that a reader can tell of a later edit.

import { statSync } from "node:fs";
import type { CodePlace, SourceCheck, SourcePosition } from "../model/location.js";
import { unlessFailed } from "../system/errno.js";
import type { Note, SourceChecksum } from "./notes.js";
import { linesOf, md5Of, readSource, recordedPath, withoutBom } from "./values/sources.js";

export class SourceChecksums {
  /** A glob's probes come again with each chunk. */
  readonly #positions = new WeakSet<SourcePosition>();
  readonly #seen = new Set<string>();
  #unwritten = new Map<string, SourceChecksum>();

  constructor(private readonly isCompiledFrom: SourceCheck) {}

  notice(code: CodePlace): void {
    if (this.#positions.has(code.position)) return;
    this.#positions.add(code.position);
    const path = code.position.md5 === undefined ? recordedPath(code.position) : undefined;
    if (path === undefined || this.#seen.has(path)) return;
    this.#seen.add(path);
    const found = unlessFailed(() => ({ bytes: readSource(path), modified: statSync(path).mtimeMs }));
    if (!found?.bytes) return;
    const lines = (): string[] => linesOf(withoutBom(found.bytes!.toString("latin1")));
    const isCompiled = this.isCompiledFrom({ path, modified: found.modified, lines }, code);
    if (isCompiled !== undefined) this.#unwritten.set(path, { md5: md5Of(found.bytes), isCompiled });
  }

  /** Of the files that have been noticed since the last note. */
  takeNote(): Note | undefined {
    const files = this.#unwritten;
    if (files.size === 0) return undefined;
    this.#unwritten = new Map();
    return { note: "checksums", files };
  }
}
