/* One flat image that works at any address: code, then data that starts as zeros. */
SECTIONS
{
    . = 0;
    .text : { runtime_start = .; *(.text .text.*) *(.rodata .rodata.*) }
    . = ALIGN(4096);
    runtime_data = .;
    .bss : {
        *(.bss.gate)
        . = ALIGN(4096);
        *(.bss)
        *(.bss.*)
        /* A remote call starts the bootstrap thread on this stack. */
        . = ALIGN(4096) + 128K;
        call_stack_top = .;
    }
    runtime_end = .;
    .unloadable : { *(.data .data.* .got .got.*) }
    ASSERT(SIZEOF(.unloadable) == 0, "the runtime can have no initialised data and no relocations")
    /DISCARD/ : { *(.eh_frame .comment .note.*) }
}
