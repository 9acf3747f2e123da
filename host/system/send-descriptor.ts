import { closeSync } from "node:fs";
import koffi from "koffi";
import { SYSCALL } from "../generated/layout.js";
import { libc } from "./libc.js";

const SOL_SOCKET = 1;
const SCM_RIGHTS = 1;

const Rights = koffi.struct({ length: "size_t", level: "int", type: "int", descriptor: "int" });
const Message = koffi.struct({
  name: "void *",
  nameLength: "int",
  parts: "void *",
  partCount: "size_t",
  control: koffi.pointer(Rights),
  controlLength: "size_t",
  flags: "int",
});

const syscall = libc.func("int syscall(long number, long first, long second, long third)");
const sendmsg = libc.func("sendmsg", "long", ["int", koffi.pointer(Message), "int"]);

/** Sends one of our descriptors on a socket of another process's, which we may trace. Its reader sees any failure. */
export function sendDescriptor(descriptor: number, pid: number, theirSocket: number): void {
  const process = syscall(SYSCALL.pidfd_open, pid, 0, 0) as number;
  const socket = syscall(SYSCALL.pidfd_getfd, process, theirSocket, 0) as number;
  const length = koffi.offsetof(Rights, "descriptor") + koffi.sizeof("int");
  const control = { length, level: SOL_SOCKET, type: SCM_RIGHTS, descriptor };
  sendmsg(socket, { control, controlLength: koffi.sizeof(Rights) }, 0);
  for (const opened of [process, socket]) if (opened >= 0) closeSync(opened);
}
