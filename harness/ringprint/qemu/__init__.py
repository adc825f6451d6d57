"""Finds QEMU and owns its process, its monitor and its sockets, whichever engine uses it."""
