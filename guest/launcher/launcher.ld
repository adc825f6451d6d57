/* Below where any linker puts a program, so that an address tells the launcher's code from a command's. */
ENTRY(_start)
SECTIONS
{
    . = 0x10000;
    .text : { *(.text .text.*) *(.rodata .rodata.*) }
    . = 0x20000;
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.*) }
    /DISCARD/ : { *(.comment) *(.eh_frame) }
}
