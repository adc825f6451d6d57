/* Multiboot loads the file as one piece, so there is one segment. Data starts a new page, because
   under TCG a store to a page that holds code is very slow. */
ENTRY(first_cpu)

PHDRS
{
    all PT_LOAD;
}

SECTIONS
{
    . = 1M;
    image_start = .;
    .text : { KEEP(*(.multiboot)) *(.text .text.*) } :all
    .rodata : { *(.rodata .rodata.*) }
    .data ALIGN(4K) : { *(.data .data.*) }
    data_end = .;
    .bss : { *(.bss .bss.*) }
    image_end = .;
    ASSERT(image_end <= 8M, "the kernel would run into its command line and the rings")
}
