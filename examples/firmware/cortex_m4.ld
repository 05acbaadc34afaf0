/* A small part's memory. The model has no mutable data, so nothing is copied to RAM at reset. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4K
}

ENTRY(reset)

SECTIONS
{
    .text :
    {
        LONG(ORIGIN(RAM) + LENGTH(RAM))
        KEEP(*(.vectors))
        *(.text*)
        *(.rodata*)
    } > FLASH
}
