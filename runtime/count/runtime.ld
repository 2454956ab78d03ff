/* One read-only segment that is the file itself, so that the runtime can copy itself for exec, and zeroed data. */
ENTRY(runtime_entry)
PHDRS {
    image PT_LOAD FILEHDR PHDRS FLAGS(5);
    zeroed PT_LOAD FLAGS(6);
    stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
    image_start = 0x555500000000;
    . = image_start + 0x200; /* LAUNCH_FILE_OFFSET */
    .text : {
        launch = .;
        . += 0x1200; /* LAUNCH_BYTES */
        *(.text .text.* .rodata .rodata.* .data.rel.ro .data.rel.ro.* .got .got.plt)
        image_end = .;
    } :image =0
    . = ALIGN(4096);
    .data : { *(.data .data.*) } :zeroed
    .bss : {
        *(.bss .bss.* COMMON)
        . = ALIGN(0x2000000); /* so that the program's heap does not move with our size */
    } :zeroed
    runtime_end = .;
    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}
ASSERT(SIZEOF(.data) == 0, "the runtime's variables must start as zero")
