// Finds the very files that a process has mapped, whatever has happened to their names since.

import { fstatSync, mkdtempSync, openSync, readlinkSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { liveAddress, PAGE_SIZE } from "../../model/address.js";
import { type Mapping, readMappings } from "../../system/maps.js";
import { ElfFile, HEADER, tryOpen } from "../elf/elf-file.js";
import { cannotInspect, noProgram } from "../errors.js";
import type { LiveMemory } from "./live-memory.js";

export interface MappedFile {
  readonly file: ElfFile;
  readonly bias: bigint;
}

/** No part of the program, and unloaded without notice. */
const FRIDA_AGENT = "/memfd:frida-agent";

/** The program first. */
export function openMappedFiles(pid: number, memory: LiveMemory): MappedFile[] {
  let mappings: Mapping[];
  let programPath: string;
  try {
    mappings = readMappings(pid);
    programPath = mappings.length === 0 ? "" : readlinkSync(`/proc/${pid}/exe`).replace(/ \(deleted\)$/, "");
  } catch (error) {
    throw cannotInspect(pid, error);
  }
  const found: MappedFile[] = [];
  for (const mapping of mappings) {
    const mayBeModule = mapping.inode !== 0n && (mapping.executable || mapping.path === programPath);
    if (!mayBeModule || mapping.path.startsWith(FRIDA_AGENT) || found.some((it) => holds(it, mapping))) continue;
    const parts = mappings.filter((it) => it.inode === mapping.inode && it.device === mapping.device);
    const file = openOnDisk(pid, mapping, parts, memory) ?? copyFromMemory(mapping, parts, memory);
    const bias = file && biasOf(file, mapping, parts);
    if (file && bias !== undefined) found.push({ file, bias });
    else file?.close();
  }
  const program = found.find((it) => it.file.path === programPath);
  if (program) return [program, ...found.filter((it) => it !== program)];
  for (const { file } of found) file.close();
  throw noProgram(pid);
}

function holds({ file, bias }: MappedFile, mapping: Mapping): boolean {
  return file.loads.some((it) => it.start < mapping.end - bias && mapping.start - bias < it.end);
}

/** Undefined where no loader made the mapping: V8, for one, maps a piece of its own code a second time. */
function biasOf(file: ElfFile, mapping: Mapping, parts: readonly Mapping[]): bigint | undefined {
  const loads = file.loads.filter((it) => it.end > it.start);
  const isLoadedAt = (bias: bigint): boolean => {
    const absent = loads.filter((load) => {
      const address = BigInt(load.start) + bias;
      const part = parts.find((it) => it.start <= address && address < it.end);
      return !part || part.offset + address - part.start !== BigInt(load.offset);
    });
    // A program may have moved its code to anonymous memory, for huge pages.
    return absent.every((it) => it.executable);
  };
  return loads
    .filter((it) => it.executable === mapping.executable && it.offset + it.end - it.start > mapping.offset)
    .map((it) => mapping.start - mapping.offset - BigInt(it.start - it.offset))
    .find(isLoadedAt);
}

function openOnDisk(pid: number, mapping: Mapping, parts: readonly Mapping[], memory: LiveMemory): ElfFile | undefined {
  const { path, start, end } = mapping;
  // Only a privileged user may follow this link.
  const linked = tryOpen(() => ElfFile.open(path, `/proc/${pid}/map_files/${start.toString(16)}-${end.toString(16)}`));
  if (linked) return linked;
  for (const candidate of [`/proc/${pid}/root${path}`, path, `/proc/${pid}/exe`]) {
    const file = tryOpen(() => ElfFile.open(path, candidate));
    if (file && isMapped(file, mapping, parts, memory)) return file;
    file?.close();
  }
  return undefined;
}

/** Devices are not compared: on overlay and btrfs mounts, `stat` and the maps name different ones. */
function isMapped(file: ElfFile, mapping: Mapping, parts: readonly Mapping[], memory: LiveMemory): boolean {
  const sameInode = fstatSync(file.descriptor, { bigint: true }).ino === mapping.inode;
  const head = parts.find((it) => it.offset === 0n);
  const size = Math.min(PAGE_SIZE, file.loads[0]?.end ?? 0, file.size);
  const mapped = head && memory.read(head.start, size);
  if (!mapped?.length) return sameInode;
  const id = file.buildId();
  if (id !== undefined && mapped.includes(Buffer.from(id, "hex"))) return true;
  return sameInode && file.read(0, HEADER.size).bytes.equals(mapped.subarray(0, HEADER.size));
}

/** The loaded part of a deleted library still gives its exports, its unwind data and its build id. */
function copyFromMemory(mapping: Mapping, parts: readonly Mapping[], memory: LiveMemory): ElfFile | undefined {
  const head = parts.find((it) => it.offset === 0n);
  const header = head && memory.read(liveAddress(head.start), HEADER.size);
  if (header?.length !== HEADER.size || !header.includes("\x7fELF")) return undefined;
  const directory = mkdtempSync(join(tmpdir(), "tracepin-"));
  const descriptor = openSync(join(directory, "image"), "w+");
  rmSync(directory, { recursive: true });
  for (const part of parts.filter((it) => it.readable)) {
    const bytes = memory.read(part.start, Number(part.end - part.start));
    writeSync(descriptor, bytes, 0, bytes.length, Number(part.offset));
  }
  // Section headers are not loaded, so the copy must claim none.
  header.writeBigUInt64LE(0n, HEADER.sectionTable);
  header.fill(0, HEADER.sectionCount);
  writeSync(descriptor, header, 0, header.length, 0);
  return tryOpen(() => new ElfFile(mapping.path, descriptor));
}
