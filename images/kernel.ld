/* The kernel lies in the first 4 MiB. Data is page-aligned away from code, because under TCG a
   store to a page that holds executed code is a hundred times slower. */
ENTRY(boot_entry)

PHDRS
{
    text PT_LOAD;
    data PT_LOAD;
    note PT_NOTE;
}

SECTIONS
{
    . = 1M;
    .note : { KEEP(*(.note.Xen)) } :text :note
    .text ALIGN(4K) : { *(.text.hot) . = ALIGN(4K); *(.text.trial) *(.text .text.*) } :text
    .rodata : { *(.rodata .rodata.*) } :text
    .data ALIGN(4K) : { *(.data.settled) *(.data .data.*) } :data
    .run_state : { run_state = .; *(.run_state) run_state_end = .; } :data
    .bss ALIGN(4K) : {
        run_tables = .;
        *(.bss.run_tables)
        . = ALIGN(4K);
        run_tables_end = .;
        *(.bss .bss.*)
    } :data
    ASSERT(. <= 4M, "the kernel has outgrown its 4 MiB")
    /DISCARD/ : { *(.comment .eh_frame) }
}
