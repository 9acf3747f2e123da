// The standard streams of a program or a command on the host, carried to the client's own.

import { closeSync, write } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { hasCode } from "../system/errno.js";
import { openPipe } from "../system/libc.js";
import { Inlet, Outlet } from "./pipes.js";
import type { ClientChannel, ServerChannel } from "./protocol.js";

const RETRY_MS = 5;
/** Of what a program has left in a pipe. Its children may go on writing for ever. */
const MOST_LAST_PIECES = 16;

/** The server's side. */
export class HostStreams {
  /** The ends for the program. */
  readonly descriptors: readonly [stdin: number, stdout: number, stderr: number];
  readonly #outputs: Inlet[];
  #sent: Promise<unknown> = Promise.resolve();

  constructor(private readonly channel: ServerChannel) {
    const [[stdin, toStdin], [fromStdout, stdout], [fromStderr, stderr]] = [openPipe(), openPipe(), openPipe()];
    this.descriptors = [stdin, stdout, stderr];
    this.#outputs = [this.#carry(fromStdout, 1), this.#carry(fromStderr, 2)];
    const input = new Outlet(toStdin);
    channel.serve({ input: (bytes) => (bytes ? input.write(bytes) : input.close(), input.drained()) });
    void channel.closed.then(() => input.close());
  }

  /** Once the program has its ends. */
  closeEnds(): void {
    for (const descriptor of this.descriptors) closeSync(descriptor);
  }

  /** Once the program has ended. */
  async flush(): Promise<void> {
    for (const output of this.#outputs) for (let piece = 0; piece < MOST_LAST_PIECES && output.readNow(); piece++);
    await this.#sent;
  }

  /** Without a client the output is discarded, since a closed pipe would kill the program. */
  #carry(descriptor: number, stream: 1 | 2): Inlet {
    const inlet = new Inlet(descriptor);
    inlet.onBytes = (bytes) => {
      inlet.setPaused(true);
      const sent = this.channel.call("output", stream, bytes).catch(() => true);
      this.#sent = Promise.all([this.#sent, sent]).then(() => undefined);
      void sent.then((isRead) => (isRead ? inlet.setPaused(false) : inlet.close()));
    };
    return inlet;
  }
}

async function writeAll(descriptor: number, bytes: Buffer): Promise<boolean> {
  for (let offset = 0; offset < bytes.length;) {
    try {
      offset += (await promisify(write)(descriptor, bytes.subarray(offset))).bytesWritten;
    } catch (error) {
      if (!hasCode(error, "EAGAIN")) return false;
      await sleep(RETRY_MS);
    }
  }
  return true;
}

/** The client's side. Without `input`, the program reads nothing. Gives the step that stops reading it. */
export function carryStreams(
  channel: ClientChannel,
  [stdout, stderr]: readonly [stdout: number, stderr: number],
  input: (NodeJS.ReadableStream & { destroy(): unknown }) | undefined,
): () => void {
  let written = Promise.resolve(true);
  channel.serve({
    output: (stream, bytes) => (written = written.then(() => writeAll(stream === 1 ? stdout : stderr, bytes))),
  });
  const send = async (): Promise<void> => {
    for await (const bytes of input ?? []) if (!(await channel.call("input", bytes as Buffer))) return;
  };
  void send()
    .catch(() => undefined)
    .then(() => channel.notify("input"));
  return () => void input?.destroy();
}
