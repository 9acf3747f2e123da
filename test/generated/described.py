# Has GDB print what the debug information says of $name, each time that the program passes one of $sites.
import gdb


class Site(gdb.Breakpoint):
    def stop(self):
        frame = gdb.newest_frame()
        name, *members = gdb.convenience_variable("name").string().split(".")
        # GDB shows no frame for a call that is inlined at this very instruction, so the block is found by address.
        try:
            symbol, _ = gdb.lookup_symbol(name, gdb.block_for_pc(frame.pc()))
            value = symbol.value(frame)
            for member in members:
                value = value[member]
            print(f"described {value}")
        except (gdb.error, AttributeError, TypeError):
            print("described unreadable")
        return False


gdb.execute("starti > /dev/null")
bias = int(gdb.parse_and_eval("(long)&start_log - $start_log"))
for address in set(gdb.convenience_variable("sites").string().split()):
    Site(f"*{int(address, 16) + bias}")
gdb.execute("continue")
