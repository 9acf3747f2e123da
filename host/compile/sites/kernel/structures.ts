// The structures that common system calls take, as the kernel lays them out.

import { load, plus } from "../../../model/term.js";
import { linkToView, SELF } from "../../../model/view.js";
import type { Member, StructType, Type, VariantsType } from "../../../model/type.js";
import {
  arrayOf,
  CHAR,
  INT,
  LONG,
  pointerTo,
  SHORT,
  UNSIGNED_CHAR,
  UNSIGNED_INT,
  UNSIGNED_LONG,
  UNSIGNED_SHORT,
  VOID_POINTER,
} from "../../expression/types.js";
import { CONSTANT_TYPES } from "./constants.js";

export const SIZE: Type = { ...UNSIGNED_LONG, name: "size_t" };

/** Members lie side by side. One whose name starts with `_` is padding. */
export function struct(name: string, fields: Record<string, Type>): StructType {
  const members: Member[] = [];
  let size = 0;
  for (const [name, type] of Object.entries(fields)) {
    if (!name.startsWith("_")) members.push({ name, type, offset: size });
    size += type.size;
  }
  return { kind: "struct", name: `struct ${name}`, size, members };
}

const iovec = struct("iovec", { iov_base: VOID_POINTER, iov_len: SIZE });
const timespec = struct("timespec", { tv_sec: LONG, tv_nsec: LONG });

/** An address and a length, shown as the bytes there. A zero byte does not end them. */
export const BUFFER: StructType = {
  ...iovec,
  name: "char []",
  printer: linkToView({
    kind: "elements",
    element: CHAR,
    first: load(SELF),
    length: load(plus(SELF, VOID_POINTER.size)),
    isText: true,
  }),
};

// prettier-ignore
export const STRUCTURES = {
  iovec,
  timespec,
  timeval: struct("timeval", { tv_sec: LONG, tv_usec: LONG }),
  limits: struct("rlimit", { rlim_cur: UNSIGNED_LONG, rlim_max: UNSIGNED_LONG }),
  pollfd: struct("pollfd", { fd: INT, events: SHORT, revents: SHORT }),
  epoll_event: struct("epoll_event", { events: UNSIGNED_INT, data: UNSIGNED_LONG }),
  msghdr: struct("msghdr", {
    msg_name: VOID_POINTER, msg_namelen: UNSIGNED_INT, _1: INT, msg_iov: pointerTo(iovec), msg_iovlen: SIZE,
    msg_control: VOID_POINTER, msg_controllen: SIZE, msg_flags: CONSTANT_TYPES.message, _2: INT,
  }),
  stat: struct("stat", {
    st_dev: UNSIGNED_LONG, st_ino: UNSIGNED_LONG, st_nlink: UNSIGNED_LONG, st_mode: CONSTANT_TYPES.mode,
    st_uid: UNSIGNED_INT, st_gid: UNSIGNED_INT, _1: INT, st_rdev: UNSIGNED_LONG, st_size: LONG, st_blksize: LONG,
    st_blocks: LONG, st_atim: timespec, st_mtim: timespec, st_ctim: timespec, _2: arrayOf(LONG, 3),
  }),
} satisfies Record<string, StructType>;

const FAMILY = { ...CONSTANT_TYPES.family, size: UNSIGNED_SHORT.size };
export const LONGEST_SOCKET_PATH = 108;

function family(name: string, fields: Record<string, Type>): VariantsType["variants"][number] {
  const tag = FAMILY.enumerators.find((it) => it.name === name)?.value;
  return { name, tag, type: struct(name, { _family: FAMILY, ...fields }) };
}

/** Not as the kernel has it: the port, in this machine's byte order, is put between the family and the original bytes. */
export const SOCKET_ADDRESS: VariantsType = {
  kind: "variants",
  name: "struct sockaddr",
  size: FAMILY.size + UNSIGNED_SHORT.size + LONGEST_SOCKET_PATH,
  tag: { offset: 0, size: FAMILY.size },
  variants: [
    family("AF_UNIX", { _port: UNSIGNED_SHORT, path: arrayOf(CHAR, LONGEST_SOCKET_PATH) }),
    family("AF_INET", { port: UNSIGNED_SHORT, _port: UNSIGNED_SHORT, address: arrayOf(UNSIGNED_CHAR, 4) }),
    family("AF_INET6", {
      port: UNSIGNED_SHORT,
      _port: UNSIGNED_SHORT,
      _flow: INT,
      address: arrayOf(UNSIGNED_CHAR, 16),
    }),
    { name: "other", type: struct("sockaddr", { family: FAMILY }) },
  ],
};
