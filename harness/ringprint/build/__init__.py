"""Compiles C into ELF files: ringprint's kernel, a program with its libc, or an image's kernel."""
