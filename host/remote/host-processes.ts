// The client's view of the processes on a host: their memory, and copies of the files that they have loaded.

import { closeSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { inflateRawSync } from "node:zlib";
import { PAGE_SIZE } from "../model/address.js";
import { TracepinError } from "../model/error.js";
import { cached } from "../model/memo.js";
import { ElfFile } from "../symbols/elf/elf-file.js";
import type { OpenOptions } from "../symbols/object-file.js";
import { LiveMemory } from "../symbols/process/live-memory.js";
import type { MappedModule, ObjectFiles, Processes } from "../symbols/process/object-files.js";
import { describeSystemError } from "../system/errno.js";
import { progress } from "../system/progress.js";
import type { RemoteHost } from "./connect.js";
import { errors } from "./errors.js";
import { keep, openIfSame, openKept } from "./kept-files.js";
import { type ClientChannel, type HostModule, MODULE_PIECE_SIZE } from "./protocol.js";

const PAGE = BigInt(PAGE_SIZE);

/** It lasts for one plan, and keeps each page that it has read, since every read is a round trip. */
class HostMemory extends LiveMemory {
  override readonly hasProcess = true;
  readonly #pages = new Map<bigint, Buffer>();

  constructor(
    private readonly channel: ClientChannel,
    private readonly pid: number,
  ) {
    super(undefined);
  }

  override get isLive(): boolean {
    return true;
  }

  override read(address: bigint, size: number): Buffer {
    const fetch = (start: bigint, length: number): Buffer =>
      this.channel.callBlocking("readMemory", this.pid, start, length);
    const offset = Number(address % PAGE);
    if (offset < 0 || offset + size > PAGE_SIZE) return fetch(address, size);
    const start = address - BigInt(offset);
    return cached(this.#pages, start, () => fetch(start, PAGE_SIZE)).subarray(offset, offset + size);
  }
}

export class HostProcesses implements Processes {
  /** What the server has sent unasked, to save a round trip. */
  readonly #told = new Map<number, readonly HostModule[]>();

  constructor(private readonly host: RemoteHost) {}

  /** For the next `modulesIn`. */
  tell(pid: number, modules: readonly HostModule[]): void {
    this.#told.set(pid, modules);
  }

  modulesIn(pid: number, files: ObjectFiles): MappedModule[] {
    const modules = this.#told.get(pid) ?? this.host.channel.callBlocking("modulesIn", pid);
    this.#told.delete(pid);
    return modules.map((it) => {
      const { digest, path, copy, copiedWithBias, bias } = it;
      const open = (): Omit<OpenOptions, "places"> & { file: ElfFile } => ({
        copy: copy ?? 0,
        copiedWithBias,
        file: new ElfFile(path, this.#open(it)),
      });
      return { module: files.get(`${digest} ${path} ${copy} ${copiedWithBias}`, undefined, open)!, bias };
    });
  }

  memoryOf(pid: number): LiveMemory {
    return new HostMemory(this.host.channel, pid);
  }

  /** This machine may have the very same file, as one that runs the same release does. */
  #open(module: HostModule): number {
    return openIfSame(module.path, module) ?? openKept(module) ?? this.#fetch(module);
  }

  #fetch({ key, path, size, digest }: HostModule): number {
    const { channel, name } = this.host;
    const download = (descriptor: number): void => {
      for (let offset = 0; offset < size;) {
        progress(`copying ${basename(path)} from ${name}`, offset, size);
        const piece = inflateRawSync(channel.callBlocking("readModule", key, offset), {
          maxOutputLength: MODULE_PIECE_SIZE,
        });
        if (piece.length === 0) return;
        writeFileSync(descriptor, piece);
        offset += piece.length;
      }
    };
    try {
      const copy = keep(download);
      if (copy.digest === digest) return copy.descriptor;
      closeSync(copy.descriptor);
      throw errors.changedFile(path, name);
    } catch (error) {
      throw error instanceof TracepinError ? error : errors.cannotKeep(path, describeSystemError(error));
    }
  }
}
