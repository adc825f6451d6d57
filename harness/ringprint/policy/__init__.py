"""Capabilities, as docs/reference/evidence.md describes them.

Import from the modules: a boot needs only `scope`, and should not wait for cryptography to load.
"""
