// System calls, through libc's `syscall`. The host says where that is: looking it up here would have Frida hook the
// dynamic loader.

const CALLS = { close: 3, mmap: 9, munmap: 11, madvise: 28 } as const;
const ARGUMENT_COUNT = 6;
const FAILED = -1;

export const PROT = { READ: 1, WRITE: 2, EXEC: 4 } as const;
export const MAP = {
  SHARED: 1,
  PRIVATE: 2,
  ANONYMOUS: 0x20,
  POPULATE: 0x8000,
  FIXED_NOREPLACE: 0x100000,
} as const;
export const MADV = { DONTFORK: 10, DONTDUMP: 16 } as const;
export const NO_DESCRIPTOR = -1;

export type Kernel = (call: keyof typeof CALLS, ...parameters: (number | NativePointer)[]) => NativePointer;

/** Left to itself, Frida would install signal handlers around each call. */
export const PLAIN_CALL: NativeFunctionOptions = { exceptions: "propagate" };

export function kernelAt(systemCall: NativePointer): Kernel {
  const types = Array<"pointer">(1 + ARGUMENT_COUNT).fill("pointer");
  const invoke: (...words: NativePointer[]) => unknown = new SystemFunction(
    systemCall,
    "pointer",
    types as [],
    PLAIN_CALL,
  );
  const word = (value: number | NativePointer = 0): NativePointer => NULL.add(value);
  return (call, ...parameters) => {
    const words = types.slice(1).map((_, index) => word(parameters[index]));
    const { value, errno } = invoke(word(CALLS[call]), ...words) as UnixSystemFunctionResult<NativePointer>;
    if (value.equals(word(FAILED))) throw new Error(`${call} failed: errno ${errno}`);
    return value;
  };
}
