// What this process was started with, and should hand on to a program that it launches.

import { readdirSync, readFileSync } from "node:fs";
import { readLink } from "../system/proc.js";

const STANDARD_STREAMS = 3;

/** Call it before opening anything. Node's own are anonymous, or pipes of which it holds both ends. */
export function inheritedDescriptors(): number[] {
  const open = readdirSync("/proc/self/fd")
    .map(Number)
    .map((descriptor) => ({ descriptor, link: readLink(process.pid, `fd/${descriptor}`) }));
  const isNodes = ({ descriptor, link }: (typeof open)[number]): boolean =>
    link!.startsWith("anon_inode:") || (link!.startsWith("pipe:") && hasOtherEnd(descriptor, link!));
  const hasOtherEnd = (descriptor: number, link: string): boolean =>
    open.some(
      (other) => other.link === link && other.descriptor !== descriptor && other.descriptor >= STANDARD_STREAMS,
    );
  return open.filter((it) => it.descriptor >= STANDARD_STREAMS && it.link && !isNodes(it)).map((it) => it.descriptor);
}

/** Node has decoded the arguments as UTF-8, which a file's name need not be. */
export function rawArguments(words: readonly string[]): (string | Buffer)[] {
  const raw = readFileSync("/proc/self/cmdline", "latin1").split("\0").slice(0, -1);
  const all = raw.map((word) => Buffer.from(word, "latin1")).slice(-words.length);
  return words.map((word, index) => (all[index]?.toString() === word ? all[index] : word));
}
