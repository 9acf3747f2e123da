// The structs of Linux's system calls. DTrace has them from the kernel, so scripts use them without declaring them.

import { arrayOf, CHAR, UNSIGNED_CHAR, UNSIGNED_INT, UNSIGNED_SHORT } from "../../compile/expression/types.js";
import { LONGEST_SOCKET_PATH, struct, STRUCTURES } from "../../compile/sites/kernel/structures.js";
import type { Type } from "../../model/type.js";

const IPV6_BYTES = 16;

function ipv6Union(name: string, fields: Record<string, Type>): Type {
  const members = Object.entries(fields).map(([name, type]) => ({ name, type, offset: 0 }));
  return { kind: "union", name, size: IPV6_BYTES, members };
}

const ipv6In = (element: Type): Type => arrayOf(element, IPV6_BYTES / element.size);

const inAddr = struct("in_addr", { s_addr: UNSIGNED_INT });
/** With the member that POSIX names, and the one that the kernel does. */
const in6Addr = ipv6Union("struct in6_addr", {
  s6_addr: ipv6In(UNSIGNED_CHAR),
  in6_u: ipv6Union("union in6_u", {
    u6_addr8: ipv6In(UNSIGNED_CHAR),
    u6_addr16: ipv6In(UNSIGNED_SHORT),
    u6_addr32: ipv6In(UNSIGNED_INT),
  }),
});

// prettier-ignore
const TYPES = [
  STRUCTURES.iovec, STRUCTURES.timespec, STRUCTURES.timeval, STRUCTURES.limits, STRUCTURES.pollfd, STRUCTURES.msghdr,
  STRUCTURES.stat, inAddr, in6Addr,
  struct("sockaddr", { sa_family: UNSIGNED_SHORT, sa_data: arrayOf(CHAR, 14) }),
  struct("sockaddr_un", { sun_family: UNSIGNED_SHORT, sun_path: arrayOf(CHAR, LONGEST_SOCKET_PATH) }),
  struct("sockaddr_in", {
    sin_family: UNSIGNED_SHORT, sin_port: UNSIGNED_SHORT, sin_addr: inAddr, sin_zero: arrayOf(UNSIGNED_CHAR, 8),
  }),
  struct("sockaddr_in6", {
    sin6_family: UNSIGNED_SHORT, sin6_port: UNSIGNED_SHORT, sin6_flowinfo: UNSIGNED_INT, sin6_addr: in6Addr,
    sin6_scope_id: UNSIGNED_INT,
  }),
];

/** One serves where neither the script nor the program has a type of its name. */
export const SYSTEM_TYPES: ReadonlyMap<string, Type> = new Map(TYPES.map((type) => [type.name, type]));
