"""Runs inside GDB, and answers a test's requests: one JSON line each way, over two named pipes."""

import json
import os

import gdb

GENERAL = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip eflags fs_base".split()
WORD_MASK = (1 << 64) - 1
MOST_ELEMENTS = 8


def execute(command):
    return gdb.execute(command, to_string=True)


def pid():
    return gdb.selected_inferior().pid


def registers():
    frame = gdb.newest_frame()
    words = {name: frame.read_register(name) for name in GENERAL}
    for index in range(16):
        lanes = frame.read_register(f"xmm{index}")["v2_int64"]
        words.update({f"xmm{index}.{word}": lanes[word] for word in range(2)})
    return {name: str(int(value) & WORD_MASK) for name, value in words.items()}


def scalars(path, value):
    """Yields each number within a value, under a path such as `order.items.0`."""
    kind = value.type.strip_typedefs()
    try:
        if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            for field in kind.fields():
                if field.name and hasattr(field, "bitpos") and not field.is_base_class and not field.artificial:
                    yield from scalars(f"{path}.{field.name}", value[field])
        elif kind.code == gdb.TYPE_CODE_ARRAY:
            for index in range(min(kind.range()[1] + 1, MOST_ELEMENTS)):
                yield from scalars(f"{path}.{index}", value[index])
        elif kind.code == gdb.TYPE_CODE_FLT and not value.is_optimized_out:
            yield path, repr(float(value))
        elif kind.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_CHAR):
            if not value.is_optimized_out and "synthetic" not in value.format_string(max_elements=1):
                yield path, str(int(value))
    except gdb.error:
        pass


def variables():
    """The numbers in the innermost function's variables. An inner name hides an outer one."""
    frame = gdb.newest_frame()
    found, names = {}, set()
    block = frame.block()
    while True:
        for symbol in block:
            if (symbol.is_variable or symbol.is_argument or symbol.is_constant) and symbol.name not in names:
                is_enumerator = symbol.is_constant and symbol.type.code == gdb.TYPE_CODE_ENUM
                if is_enumerator or symbol.addr_class == gdb.SYMBOL_LOC_UNRESOLVED:
                    continue
                names.add(symbol.name)
                try:
                    found.update(scalars(symbol.name, symbol.value(frame)))
                except gdb.error:
                    pass
        if block.function:
            break
        block = block.superblock
    depth = 0
    while frame.type() == gdb.INLINE_FRAME:
        frame, depth = frame.older(), depth + 1
    return {"inlineDepth": depth, "scalars": found}


def serve(directory):
    with open(f"{directory}/requests") as requests, open(f"{directory}/answers", "w") as answers:
        for line in requests:
            name, *arguments = json.loads(line)
            try:
                answer = {"value": globals()[name](*arguments)}
            except Exception as error:
                answer = {"error": repr(error)}
            print(json.dumps(answer), file=answers, flush=True)


serve(os.environ["PIPES"])
