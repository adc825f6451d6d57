/* The layout of a program. The harness names the user's objects program-N.o, and libc's libc-N.o. */

ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
    tls PT_TLS;
}

SECTIONS {
    . = 0x400000; /* RP_PROGRAM_BASE */

    .text : {
        libc-*.o(.text .text.*)
        program-*.o(.text.library) /* from C++'s standard headers */
        . = ALIGN(16);
        __rp_text_start = .;
        KEEP(INPUT_SECTION_FLAGS(SHF_EXECINSTR) program-*.o(*))
        __rp_text_end = .;
    } :code
    .rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.*) }
    .eh_frame_hdr : {
        __eh_frame_hdr_start = .;
        *(.eh_frame_hdr)
        __eh_frame_hdr_end = .;
    }
    .eh_frame : {
        __eh_frame_start = .;
        KEEP(*(.eh_frame))
        __eh_frame_end = .;
    }
    .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }
    .got : { *(.got .got.plt) }
    .init_array : ALIGN(8) {
        __rp_constructors = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) SORT_BY_INIT_PRIORITY(.ctors.*)))
        KEEP(*(.init_array .ctors))
        __rp_constructors_end = .;
    }
    .fini_array : ALIGN(8) {
        __rp_destructors = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) SORT_BY_INIT_PRIORITY(.dtors.*)))
        KEEP(*(.fini_array .dtors))
        __rp_destructors_end = .;
    }

    . = ALIGN(4096);
    .tdata : {
        __rp_tls_image = ABSOLUTE(.);
        KEEP(*(.tdata.first))
        *(.tdata .tdata.*)
        . = ALIGN(8);
        __rp_tls_image_end = ABSOLUTE(.);
    } :data :tls
    .tbss : { *(.tbss .tbss.* .tcommon) } :data :tls

    /* Accesses are ordered by 64-byte line, so the program and libc share none. */
    .data : ALIGN(64) {
        libc-*.o(.data .data.*)
        . = ALIGN(64);
        __rp_data_start = .;
        KEEP(*(.data .data.*))
        __rp_data_end = .;
    } :data
    .bss : ALIGN(64) {
        libc-*.o(.bss .bss.*)
        . = ALIGN(64);
        __rp_bss_start = .;
        KEEP(*(.bss .bss.* COMMON))
    }
    ASSERT(. <= 0x80000000, "the program's global variables must fit in 2 GiB; use malloc")

    /DISCARD/ : { *(.comment .note.* .llvm_addrsig) }
}
