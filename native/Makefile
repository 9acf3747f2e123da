WARNINGS := -Wall -Wextra -Werror
# Code that runs inside the program may assume nothing of the thread: not its vector state, not the direction flag
# (so no string instructions), and not that its stack is aligned.
FREESTANDING := -std=gnu11 -O2 $(WARNINGS) -ffreestanding -nostdlib -fpie -mgeneral-regs-only \
	-mstringop-strategy=loop -fno-tree-loop-distribute-patterns -fno-stack-protector -fno-jump-tables \
	-fno-asynchronous-unwind-tables -fcf-protection=none -fno-strict-aliasing -Wl,--build-id=none,-z,noexecstack

# With the folders, so that removing a file counts as a change.
HEADERS := $(wildcard native/*/*.h native/*/)
COMMON_SOURCES := $(wildcard native/common/*.c)
RUNTIME_SOURCES := $(wildcard native/runtime/*.c) $(COMMON_SOURCES)
GUARDIAN_SOURCES := $(filter-out %/main.c %/library.c,$(wildcard native/guardian/*.c)) $(COMMON_SOURCES)

.PHONY: native
native: $(addprefix dist/native/,runtime.bin tracepin launcher guardian guardian.so host.so) host/generated/layout.ts \
	host/generated/runtime-symbols.ts

build/native dist/native host/generated:
	mkdir -p $@

build/native/runtime.elf: $(RUNTIME_SOURCES) $(HEADERS) native/runtime/runtime.ld | build/native
	gcc $(FREESTANDING) -static -DIN_PROGRAM -T native/runtime/runtime.ld $(RUNTIME_SOURCES) -o $@

dist/native/runtime.bin: build/native/runtime.elf | dist/native
	objcopy -O binary --only-section=.text $< $@

host/generated/runtime-symbols.ts: build/native/runtime.elf | host/generated
	nm --defined-only $< | awk 'BEGIN { print "export const RUNTIME_SYMBOLS = {" } \
		$$3 ~ /^[a-z_]+$$/ && !seen[$$3]++ { print "  " $$3 ": 0x" $$1 "," } END { print "} as const;" }' > $@

build/native/describe: native/tools/describe.c $(HEADERS) | build/native
	gcc -std=gnu11 $(WARNINGS) $< -o $@

host/generated/layout.ts: build/native/describe | host/generated
	$< > $@

dist/native/launcher: native/tools/launcher.c $(HEADERS) | dist/native
	gcc $(FREESTANDING) -static $< -o $@

# It is not linked with libc, which Node has loaded anyway. That would tie it to the versions of this machine's.
dist/native/host.so: $(wildcard native/host/*.c) $(HEADERS) | dist/native
	gcc -std=gnu11 -O3 $(WARNINGS) -shared -fPIC -nodefaultlibs $(filter %.c,$^) -lgcc -o $@

dist/native/tracepin: native/tools/front.c $(HEADERS) | dist/native
	gcc $(FREESTANDING) -static $< -o $@

dist/native/guardian: $(GUARDIAN_SOURCES) native/guardian/main.c $(HEADERS) | dist/native
	gcc $(FREESTANDING) -static $(filter %.c,$^) -o $@

dist/native/guardian.so: $(GUARDIAN_SOURCES) native/guardian/library.c $(HEADERS) | dist/native
	gcc $(FREESTANDING) -shared $(filter %.c,$^) -o $@
