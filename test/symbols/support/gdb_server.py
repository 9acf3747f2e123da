"""Runs inside GDB, and answers a test's requests: one JSON line each way, over two named pipes."""

import json
import os

import gdb

GENERAL = [
    "rax",
    "rdx",
    "rcx",
    "rbx",
    "rsi",
    "rdi",
    "rbp",
    "rsp",
    "r8",
    "r9",
    "r10",
    "r11",
    "r12",
    "r13",
    "r14",
    "r15",
    "rip",
    "eflags",
    "fs_base",
]
WORD_MASK = (1 << 64) - 1


def execute(command):
    return gdb.execute(command, to_string=True)


def pid():
    return gdb.selected_inferior().pid


def pc():
    return hex(gdb.newest_frame().pc())


def registers():
    frame = gdb.newest_frame()
    words = {name: frame.read_register(name) for name in GENERAL}
    for index in range(16):
        lanes = frame.read_register(f"xmm{index}")["v2_int64"]
        words.update({f"xmm{index}.{word}": lanes[word] for word in range(2)})
    return {name: str(int(value) & WORD_MASK) for name, value in words.items()}


def serve(directory):
    with open(f"{directory}/requests") as requests, open(f"{directory}/answers", "w") as answers:
        for line in requests:
            name, *arguments = json.loads(line)
            try:
                answer = {"value": globals()[name](*arguments)}
            except Exception as error:  # noqa: BLE001 - the test reports it
                answer = {"error": repr(error)}
            print(json.dumps(answer), file=answers, flush=True)


serve(os.environ["PIPES"])
