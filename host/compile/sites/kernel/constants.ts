// The names that Linux gives to the numbers and flags of system calls on x86-64.

import type { EnumType } from "../../../model/type.js";

type Enumerators = EnumType["enumerators"];

const GAP = "-";
const INT_SIZE = 4;

/** Each word takes the next position, or the one after its `=`. A `-` passes over one. */
function positions(prefix: string, words: string, valueAt: (position: bigint) => bigint): Enumerators {
  let position = -1n;
  return words
    .trim()
    .split(/\s+/)
    .flatMap((word) => {
      const [name, stated] = word.split("=");
      position = stated === undefined ? position + 1n : BigInt(stated);
      return name === GAP ? [] : [{ name: prefix + name, value: valueAt(position) }];
    });
}

const numbers = (prefix: string, words: string): Enumerators => positions(prefix, words, (position) => position);
const bits = (prefix: string, words: string): Enumerators => positions(prefix, words, (position) => 1n << position);

function oneOf(...lists: Enumerators[]): EnumType {
  return { kind: "enum", name: "int", size: INT_SIZE, signed: true, enumerators: lists.flat() };
}

function withField(field: bigint, ...lists: Enumerators[]): EnumType {
  return { ...oneOf(...lists), name: "unsigned int", signed: false, flags: { field, radix: 16 } };
}

const setOf = (...lists: Enumerators[]): EnumType => withField(0n, ...lists);
const inOctal = (type: EnumType, field: bigint): EnumType => ({ ...type, name: "mode_t", flags: { field, radix: 8 } });
const creationFlags = (prefix: string): Enumerators => bits(prefix, "CLOEXEC=19 NONBLOCK=11");

const SIGNALS = numbers(
  "SIG",
  `HUP=1 INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU
   XFSZ VTALRM PROF WINCH IO PWR SYS`,
);

const OPEN_FLAGS = numbers(
  "O_",
  `CREAT=0o100 EXCL=0o200 NOCTTY=0o400 TRUNC=0o1000 APPEND=0o2000 NONBLOCK=0o4000 SYNC=0o4010000 DSYNC=0o10000
   DIRECT=0o40000 LARGEFILE=0o100000 NOFOLLOW=0o400000 NOATIME=0o1000000 CLOEXEC=0o2000000 PATH=0o10000000
   TMPFILE=0o20200000 DIRECTORY=0o200000 ASYNC=0o20000`,
);

const FUTEX_OPERATIONS = numbers(
  "FUTEX_",
  `WAIT WAKE FD REQUEUE CMP_REQUEUE WAKE_OP LOCK_PI UNLOCK_PI TRYLOCK_PI WAIT_BITSET WAKE_BITSET WAIT_REQUEUE_PI
   CMP_REQUEUE_PI LOCK_PI2`,
);
const FUTEX_PRIVATE = 0x80n;
const PRIVATE_FUTEX_OPERATIONS = FUTEX_OPERATIONS.filter(({ name }) => name !== "FUTEX_FD").map(({ name, value }) => ({
  name: `${name}_PRIVATE`,
  value: value | FUTEX_PRIVATE,
}));

export const ERROR_NUMBER = oneOf(
  numbers(
    "E",
    `PERM=1 NOENT SRCH INTR IO NXIO 2BIG NOEXEC BADF CHILD AGAIN NOMEM ACCES FAULT NOTBLK BUSY EXIST XDEV NODEV NOTDIR
     ISDIR INVAL NFILE MFILE NOTTY TXTBSY FBIG NOSPC SPIPE ROFS MLINK PIPE DOM RANGE DEADLK NAMETOOLONG NOLCK NOSYS
     NOTEMPTY LOOP - NOMSG IDRM CHRNG L2NSYNC L3HLT L3RST LNRNG UNATCH NOCSI L2HLT BADE BADR XFULL NOANO BADRQC BADSLT -
     BFONT NOSTR NODATA TIME NOSR NONET NOPKG REMOTE NOLINK ADV SRMNT COMM PROTO MULTIHOP DOTDOT BADMSG OVERFLOW NOTUNIQ
     BADFD REMCHG LIBACC LIBBAD LIBSCN LIBMAX LIBEXEC ILSEQ RESTART STRPIPE USERS NOTSOCK DESTADDRREQ MSGSIZE PROTOTYPE
     NOPROTOOPT PROTONOSUPPORT SOCKTNOSUPPORT OPNOTSUPP PFNOSUPPORT AFNOSUPPORT ADDRINUSE ADDRNOTAVAIL NETDOWN NETUNREACH
     NETRESET CONNABORTED CONNRESET NOBUFS ISCONN NOTCONN SHUTDOWN TOOMANYREFS TIMEDOUT CONNREFUSED HOSTDOWN HOSTUNREACH
     ALREADY INPROGRESS STALE UCLEAN NOTNAM NAVAIL ISNAM REMOTEIO DQUOT NOMEDIUM MEDIUMTYPE CANCELED NOKEY KEYEXPIRED
     KEYREVOKED KEYREJECTED OWNERDEAD NOTRECOVERABLE RFKILL HWPOISON WOULDBLOCK=11`,
  ),
);

/** By the names that signatures use. */
export const CONSTANT_TYPES = {
  errno: ERROR_NUMBER,
  dirfd: oneOf(numbers("AT_", "FDCWD=-100")),
  open: withField(0o3n, numbers("O_", "RDONLY WRONLY RDWR"), OPEN_FLAGS),
  descriptor: setOf(OPEN_FLAGS),
  mode: inOctal(
    setOf(numbers("S_IF", "IFO=0o10000 CHR=0o20000 DIR=0o40000 BLK=0o60000 REG=0o100000 LNK=0o120000 SOCK=0o140000")),
    0o170000n,
  ),
  access: setOf(numbers("", "F_OK R_OK=4 W_OK=2 X_OK=1")),
  at: setOf(bits("AT_", "SYMLINK_NOFOLLOW=8 REMOVEDIR SYMLINK_FOLLOW NO_AUTOMOUNT EMPTY_PATH")),
  accessAt: setOf(bits("AT_", "SYMLINK_NOFOLLOW=8 EACCESS EMPTY_PATH=12")),
  statx: setOf(bits("STATX_", "TYPE MODE NLINK UID GID ATIME MTIME CTIME INO SIZE BLOCKS BTIME MNT_ID DIOALIGN")),
  rename: setOf(bits("RENAME_", "NOREPLACE EXCHANGE WHITEOUT")),
  whence: oneOf(numbers("SEEK_", "SET CUR END DATA HOLE")),
  flock: setOf(bits("LOCK_", "SH EX NB UN")),
  fadvise: oneOf(numbers("POSIX_FADV_", "NORMAL RANDOM SEQUENTIAL WILLNEED DONTNEED NOREUSE")),
  fcntl: oneOf(
    numbers(
      "F_",
      `DUPFD GETFD SETFD GETFL SETFL GETLK SETLK SETLKW SETOWN GETOWN SETSIG GETSIG SETOWN_EX=15 GETOWN_EX OFD_GETLK=36
       OFD_SETLK OFD_SETLKW SETLEASE=1024 GETLEASE NOTIFY DUPFD_CLOEXEC=1030 SETPIPE_SZ GETPIPE_SZ ADD_SEALS GET_SEALS`,
    ),
  ),
  // A request is one number, so all of its bits are a field.
  ioctl: withField(
    0xffffffffn,
    numbers(
      "",
      `TCGETS=0x5401 TCSETS TCSETSW TCSETSF TCSBRK=0x5409 TCXONC TCFLSH TIOCSCTTY=0x540e TIOCGPGRP TIOCSPGRP TIOCOUTQ
       TIOCSTI TIOCGWINSZ TIOCSWINSZ FIONREAD=0x541b FIONBIO=0x5421 TIOCNOTTY FIONCLEX=0x5450 FIOCLEX FIOASYNC
       TIOCGPTN=0x80045430 TIOCSPTLCK=0x40045431 FICLONE=0x40049409`,
    ),
  ),
  prot: setOf(numbers("PROT_", "NONE"), bits("PROT_", "READ WRITE EXEC GROWSDOWN=24 GROWSUP")),
  map: withField(
    0xfn,
    numbers("MAP_", "SHARED=1 PRIVATE SHARED_VALIDATE"),
    bits(
      "MAP_",
      `FIXED=4 ANONYMOUS 32BIT NORESERVE=14 POPULATE NONBLOCK GROWSDOWN=8 DENYWRITE=11 EXECUTABLE LOCKED STACK=17 HUGETLB
       SYNC FIXED_NOREPLACE`,
    ),
  ),
  mremap: setOf(bits("MREMAP_", "MAYMOVE FIXED DONTUNMAP")),
  msync: setOf(bits("MS_", "ASYNC INVALIDATE SYNC")),
  madvise: oneOf(
    numbers(
      "MADV_",
      `NORMAL RANDOM SEQUENTIAL WILLNEED DONTNEED FREE=8 REMOVE DONTFORK DOFORK MERGEABLE UNMERGEABLE HUGEPAGE NOHUGEPAGE
       DONTDUMP DODUMP WIPEONFORK KEEPONFORK COLD PAGEOUT POPULATE_READ POPULATE_WRITE`,
    ),
  ),
  memfd: setOf(bits("MFD_", "CLOEXEC ALLOW_SEALING HUGETLB")),
  signal: oneOf(SIGNALS),
  sigmask: oneOf(numbers("SIG_", "BLOCK UNBLOCK SETMASK")),
  clone: withField(
    0xffn,
    bits(
      "CLONE_",
      `VM=8 FS FILES SIGHAND PIDFD PTRACE VFORK PARENT THREAD NEWNS SYSVSEM SETTLS PARENT_SETTID CHILD_CLEARTID DETACHED
       UNTRACED CHILD_SETTID NEWCGROUP NEWUTS NEWIPC NEWUSER NEWPID NEWNET IO`,
    ),
    SIGNALS,
  ),
  wait: setOf(bits("", "WNOHANG WSTOPPED WEXITED WCONTINUED WNOWAIT=24 __WNOTHREAD=29 __WALL __WCLONE")),
  idtype: oneOf(numbers("P_", "ALL PID PGID PIDFD")),
  futex: withField(0xffn, FUTEX_OPERATIONS, PRIVATE_FUTEX_OPERATIONS, bits("FUTEX_", "CLOCK_REALTIME=8")),
  clock: oneOf(
    numbers(
      "CLOCK_",
      `REALTIME MONOTONIC PROCESS_CPUTIME_ID THREAD_CPUTIME_ID MONOTONIC_RAW REALTIME_COARSE MONOTONIC_COARSE BOOTTIME
       REALTIME_ALARM BOOTTIME_ALARM - TAI`,
    ),
  ),
  timer: setOf(bits("TIMER_", "ABSTIME")),
  itimer: oneOf(numbers("ITIMER_", "REAL VIRTUAL PROF")),
  rlimit: oneOf(
    numbers(
      "RLIMIT_",
      "CPU FSIZE DATA STACK CORE RSS NPROC NOFILE MEMLOCK AS LOCKS SIGPENDING MSGQUEUE NICE RTPRIO RTTIME",
    ),
  ),
  rusage: oneOf(numbers("RUSAGE_", "CHILDREN=-1 SELF THREAD")),
  priority: oneOf(numbers("PRIO_", "PROCESS PGRP USER")),
  policy: oneOf(numbers("SCHED_", "OTHER FIFO RR BATCH - IDLE DEADLINE")),
  prctl: oneOf(
    numbers(
      "PR_",
      `SET_PDEATHSIG=1 GET_PDEATHSIG GET_DUMPABLE SET_DUMPABLE GET_KEEPCAPS=7 SET_KEEPCAPS SET_NAME=15 GET_NAME
       GET_SECCOMP=21 SET_SECCOMP CAPBSET_READ CAPBSET_DROP SET_TIMERSLACK=29 GET_TIMERSLACK SET_MM=35 SET_CHILD_SUBREAPER
       GET_CHILD_SUBREAPER SET_NO_NEW_PRIVS GET_NO_NEW_PRIVS SET_THP_DISABLE=41 GET_THP_DISABLE CAP_AMBIENT=47
       SET_VMA=0x53564d41 SET_PTRACER=0x59616d61`,
    ),
  ),
  arch: oneOf(numbers("ARCH_", "SET_GS=0x1001 SET_FS GET_FS GET_GS")),
  random: setOf(bits("GRND_", "NONBLOCK RANDOM INSECURE")),
  family: oneOf(
    numbers("AF_", "UNSPEC UNIX INET INET6=10 NETLINK=16 PACKET CAN=29 BLUETOOTH=31 ALG=38 VSOCK=40 XDP=44"),
  ),
  socket: withField(0xfn, numbers("SOCK_", "STREAM=1 DGRAM RAW RDM SEQPACKET"), creationFlags("SOCK_")),
  accept: setOf(creationFlags("SOCK_")),
  level: oneOf(numbers("SOL_", "IP SOCKET TCP=6 UDP=17 IPV6=41")),
  message: setOf(
    bits(
      "MSG_",
      `OOB PEEK DONTROUTE CTRUNC - TRUNC DONTWAIT EOR WAITALL CONFIRM=11 ERRQUEUE=13 NOSIGNAL MORE WAITFORONE ZEROCOPY=26
       FASTOPEN=29 CMSG_CLOEXEC`,
    ),
  ),
  shutdown: oneOf(numbers("SHUT_", "RD WR RDWR")),
  epoll: setOf(bits("EPOLL_", "CLOEXEC=19")),
  epollControl: oneOf(numbers("EPOLL_CTL_", "ADD=1 DEL MOD")),
  eventfd: setOf(bits("EFD_", "SEMAPHORE"), creationFlags("EFD_")),
  timerfd: setOf(creationFlags("TFD_")),
  signalfd: setOf(creationFlags("SFD_")),
  inotify: setOf(creationFlags("IN_")),
} satisfies Record<string, EnumType>;
