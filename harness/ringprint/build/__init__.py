"""Turns a scenario into two ELF files: the kernel and the program."""
