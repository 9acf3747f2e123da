// How the editor and the trace name the same source file.

import { realpathSync } from "node:fs";
import { basename, resolve } from "node:path";
import { Handles } from "@vscode/debugadapter";
import type { DebugProtocol } from "@vscode/debugprotocol";
import type { SourcePosition } from "../../model/location.js";
import { unlessFailed } from "../../system/errno.js";
import { recordedPath, type SourceText, type Sources } from "../../trace/values/sources.js";
import { isInFile } from "../replay/places.js";
import { errors } from "./errors.js";

const realPath = (path: string): string => unlessFailed(() => realpathSync(path)) ?? resolve(path);

export class Files {
  /** For the sources that the trace holds, which the editor must ask for. */
  readonly #references = new Handles<SourceText>();
  readonly #referenceOf = new Map<SourceText, number>();

  constructor(private readonly sources: Sources) {}

  describe(position: SourcePosition): DebugProtocol.Source | undefined {
    const recorded = recordedPath(position);
    if (recorded === undefined) return undefined;
    const name = basename(recorded);
    const source = this.sources.find(position);
    if (!source)
      return { name, path: recorded, presentationHint: "deemphasize", origin: 'not found: set "sourceDirs"' };
    if (source.path !== undefined) return { name, path: source.path };
    if (!this.#referenceOf.has(source)) this.#referenceOf.set(source, this.#references.create(source));
    return { name, path: recorded, sourceReference: this.#referenceOf.get(source)!, origin: "held in the trace" };
  }

  textOf(reference: number): string {
    const source = this.#references.get(reference) as SourceText | undefined;
    if (!source) throw errors.stale("source");
    return source.text;
  }

  /** The positions that lie in the editor's file: by its path, or else by the name that the compiler was given. */
  within<Position extends SourcePosition>(wanted: DebugProtocol.Source, positions: readonly Position[]): Position[] {
    const { path, sourceReference } = wanted;
    if (sourceReference) return positions.filter((each) => this.describe(each)?.sourceReference === sourceReference);
    if (path === undefined) return [];
    const namesakes = positions.filter(({ file = "" }) => basename(file) === basename(path));
    const same = namesakes.filter((each) => realPath(this.describe(each)!.path!) === realPath(path));
    if (same.length > 0) return same;
    const isElsewhere = (position: Position): boolean => this.sources.find(position)?.path !== undefined;
    return namesakes.filter(
      (each) => isInFile(each, path) || (!isElsewhere(each) && isInFile({ file: path }, each.file!)),
    );
  }
}
