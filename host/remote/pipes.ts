// The two pipes of a connection. They are read by the event loop, and also by `wait` while that is blocked, since the
// planner's interface is synchronous. A write never blocks, so two sides that both write cannot wait for each other.

import { closeSync, constants, readSync, writeSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import { hasCode } from "../system/errno.js";
import { libc } from "../system/libc.js";

const READ_AT_ONCE = 1 << 16;
const PIPE_BYTES = 1 << 20;
const RETRY_MS = 1;
const FCNTL = { setFlags: 4, setPipeSize: 1031 };
const POLL = { in: 1, out: 4 };

const fcntl = libc.func("int fcntl(int descriptor, int command, int argument)");
const poll = libc.func("int poll(void *descriptors, unsigned long count, int milliseconds)");

/** It owns its descriptor. `onBytes` may keep what it is given. */
export class Inlet {
  onBytes: (bytes: Buffer) => void = () => undefined;
  onEnd: () => void = () => undefined;
  hasEnded = false;
  readonly #room = Buffer.allocUnsafeSlow(READ_AT_ONCE);
  readonly #socket: Socket;

  constructor(readonly descriptor: number) {
    // With `onread` a socket holds back no bytes, which `readNow` could overtake.
    const onread = { buffer: this.#room, callback: (length: number): boolean => (this.#take(length), true) };
    this.#socket = new Socket({ fd: descriptor, readable: true, writable: false, onread } as SocketConstructorOpts);
    this.#socket.on("end", () => this.close()).on("error", () => this.close());
    this.#socket.resume();
  }

  /** Takes one piece of what has arrived. Says whether there was any. */
  readNow(): boolean {
    if (this.hasEnded) return false;
    let length = 0;
    try {
      length = readSync(this.descriptor, this.#room);
    } catch (error) {
      if (hasCode(error, "EAGAIN", "EINTR")) return false;
    }
    if (length > 0) this.#take(length);
    else this.close();
    return length > 0;
  }

  /** While it is paused, only `readNow` reads. */
  setPaused(isPaused: boolean): void {
    if (isPaused) this.#socket.pause();
    else this.#socket.resume();
  }

  close(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.#socket.destroy();
    this.onEnd();
  }

  #take(length: number): void {
    this.onBytes(Buffer.from(this.#room.subarray(0, length)));
  }
}

/** It owns its descriptor. Once the reader has gone, what is written is dropped. */
export class Outlet {
  readonly #unwritten: Buffer[] = [];
  readonly #waiters: (() => void)[] = [];
  #willRetry = false;
  #isClosed = false;

  constructor(readonly descriptor: number) {
    fcntl(descriptor, FCNTL.setFlags, constants.O_NONBLOCK);
    fcntl(descriptor, FCNTL.setPipeSize, PIPE_BYTES);
  }

  get isWaiting(): boolean {
    return this.#unwritten.length > 0;
  }

  write(bytes: Buffer): void {
    if (this.#isClosed) return;
    this.#unwritten.push(bytes);
    this.writeNow();
  }

  /** Says whether the reader is still there, once all has been written. */
  async drained(): Promise<boolean> {
    if (this.isWaiting) await new Promise<void>((resolve) => this.#waiters.push(resolve));
    return !this.#isClosed;
  }

  writeNow(): void {
    try {
      for (let first; (first = this.#unwritten[0]);) {
        const length = writeSync(this.descriptor, first);
        if (length < first.length) this.#unwritten[0] = first.subarray(length);
        else this.#unwritten.shift();
      }
      for (const wake of this.#waiters.splice(0)) wake();
    } catch (error) {
      if (!hasCode(error, "EAGAIN", "EINTR")) return this.close();
      if (!this.#willRetry) setTimeout(() => ((this.#willRetry = false), this.writeNow()), RETRY_MS);
      this.#willRetry = true;
    }
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#unwritten.length = 0;
    closeSync(this.descriptor);
    this.writeNow();
  }
}

/** Blocks until bytes can be moved or the time is up, and moves them. */
export function wait(inlets: readonly Inlet[], outlet: Outlet, milliseconds: number): void {
  // A `struct pollfd` is a descriptor, and then two halves of which the first is the events.
  const watched = inlets.flatMap(({ descriptor, hasEnded }) => (hasEnded ? [] : [descriptor, POLL.in]));
  if (outlet.isWaiting) watched.push(outlet.descriptor, POLL.out);
  poll(Int32Array.from(watched), watched.length / 2, milliseconds);
  outlet.writeNow();
  for (const inlet of inlets) inlet.readNow();
}
