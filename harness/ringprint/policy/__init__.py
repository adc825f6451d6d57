"""Capabilities, as docs/reference/policies.md describes them.

Import from the modules: a boot needs only `scope`, and should not wait for cryptography to load.
"""
