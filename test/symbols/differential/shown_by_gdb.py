"""Runs inside GDB, and lists each scalar that it shows for the variables of one function."""

import contextlib
import re
import tempfile

import gdb

MOST_ELEMENTS = 8
MOST_CHARACTERS = 24
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL)
CHARACTERS = ("char", "wchar_t", "char16_t", "char32_t")
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
# GDB shows the fields of these and tracepin their printers' views, which test/compile/printers compares with the program.
CONTAINERS = re.compile(
    r"std::(__cxx11::|__1::)?(basic_string|basic_string_view|vector|array|span|initializer_list|deque|stack|queue"
    r"|priority_queue|(forward_)?list|(unordered_)?(multi)?(map|set)|tuple|optional|variant|(unique|shared|weak)_ptr"
    r"|reference_wrapper|atomic|bitset|chrono::(duration|time_point))<|std::filesystem::(__cxx11::)?path$"
    r"|alloc::(string::String$|vec::Vec<|boxed::Box<|rc::Rc<|sync::Arc<|ffi::c_str::CString$)"
    r"|[\w:]+::(Hash(Map|Set)|BTree(Map|Set)|VecDeque|LinkedList|BinaryHeap|(Unsafe|Ref|Once)?Cell|ManuallyDrop|Mutex|Pin)<"
    r"|[\w:]+::(Rw|Once|Lazy)Lock<|std::io::error::Error$"
    r"|(core|std)::[\w:]+::(Atomic\w*|NonZero\w*|Duration|SystemTime|Instant|PathBuf|OsString|\w*Addr\w*)(<|$)"
    r"|(&(mut )?|\*(const|mut) )(str\b|\[|\(?dyn |[\w:]+::(Path|OsStr|CStr)$)|(sockaddr\w*|in6?_addr)$"
)


def is_character(kind):
    """C's wide characters are typedefs of integers."""
    while kind.code == gdb.TYPE_CODE_TYPEDEF and kind.name not in CHARACTERS:
        kind = kind.target()
    return kind.unqualified().name in CHARACTERS


def is_borrowed_container(kind):
    names = (kind.name, kind.target().name)
    return gdb.newest_frame().language() == "rust" and any(CONTAINERS.match(name or "") for name in names)


def text(characters, most):
    """The start of a string, where that is plain ASCII."""
    codes = []
    while len(codes) < min(most, MOST_CHARACTERS) and int(characters[len(codes)]) != 0:
        codes.append(int(characters[len(codes)]))
    return "".join(map(chr, codes)) if all(0 < code < 127 for code in codes) else None


def scalars(path, value):
    kind = value.type.strip_typedefs()
    try:
        if kind.code in REFERENCES:
            yield from scalars(path, value.referenced_value())
        elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            for field in [] if CONTAINERS.match(kind.name or "") else kind.fields():
                if field.name and hasattr(field, "bitpos") and not field.is_base_class and not field.artificial:
                    yield from scalars(path + [field.name], value[field])
        elif kind.code == gdb.TYPE_CODE_ARRAY and is_character(kind.target()):
            if kind.sizeof > 0 and not value.is_optimized_out:
                yield path, "text", text(value, kind.sizeof // kind.target().sizeof)
        elif kind.code == gdb.TYPE_CODE_ARRAY:
            for index in range(min(kind.range()[1] + 1, MOST_ELEMENTS)):
                yield from scalars(path + [str(index)], value[index])
        elif value.is_optimized_out or "<synthetic" in value.format_string(max_elements=1):
            pass
        elif kind.code == gdb.TYPE_CODE_PTR and is_character(kind.target()) and int(value) != 0:
            yield path, "text", text(value, MOST_CHARACTERS)
        elif kind.code == gdb.TYPE_CODE_PTR and is_borrowed_container(kind):
            pass
        elif kind.code == gdb.TYPE_CODE_FLT:
            yield path, "single" if kind.sizeof == 4 else "double", repr(float(value))
        elif kind.code == gdb.TYPE_CODE_ENUM:
            names = [it.name.split("::")[-1] for it in kind.fields() if it.enumval == int(value)]
            yield path, "enum", " ".join(names) or None
        elif kind.code == gdb.TYPE_CODE_PTR:
            yield path, "pointer", str(int(value))
        elif kind.code in INTEGERS:
            yield path, "character" if kind.code == gdb.TYPE_CODE_CHAR else "integer", str(int(value))
    except (gdb.error, ValueError):
        pass


def location(name):
    try:
        return gdb.execute(f"info address {name}", to_string=True)
    except gdb.error:
        pass
    # GDB gives up at a range that is in no block, and only a pipe keeps what it had printed until then.
    with tempfile.NamedTemporaryFile("r") as printed:
        with contextlib.suppress(gdb.error):
            gdb.execute(f"pipe info address {name} | cat > {printed.name}")
        return printed.read()


def seen(is_entry):
    frame = gdb.newest_frame()
    # At its first instruction a function is meant, whatever is inlined there.
    while is_entry and frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    frame.select()
    found, names = [], set()
    block = frame.block()
    while True:
        for symbol in block:
            is_enumerator = symbol.is_constant and symbol.type.code == gdb.TYPE_CODE_ENUM
            is_extern = symbol.addr_class == gdb.SYMBOL_LOC_UNRESOLVED
            is_value = symbol.is_variable or symbol.is_argument or symbol.is_constant
            if not is_value or is_enumerator or is_extern or symbol.name in names:
                continue
            names.add(symbol.name)
            try:
                found += [it for it in scalars([symbol.name], symbol.value(frame)) if it[2] is not None]
            except gdb.error:
                pass
        if block.function:
            break
        block = block.superblock
    # Where an inlined function begins, GDB may pretend to be still in its caller.
    innermost = gdb.block_for_pc(frame.pc())
    while not innermost.function:
        innermost = innermost.superblock
    if not is_entry and (innermost.function.name != block.function.name or innermost.start != block.start):
        return None
    return {"thread": gdb.selected_thread().ptid[1], "shown": found, "locations": {it: location(it) for it in names}}


def seen_at_trap(is_entry, original):
    """Steps back over tracepin's int3 for the look."""
    frame = gdb.newest_frame()
    site = frame.pc() - 1
    # Each later hit would stop GDB again. A trap at an entry stays, since it may keep entry values for other sites.
    if not is_entry:
        gdb.selected_inferior().write_memory(site, bytes([original]))
    gdb.execute(f"with language c -- set $pc = {site}")
    try:
        return seen(is_entry)
    finally:
        gdb.newest_frame().select()
        gdb.execute(f"with language c -- set $pc = {site + 1}")
