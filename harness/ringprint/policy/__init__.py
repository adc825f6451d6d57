"""Capabilities, as docs/policies.md describes them.

Import from the modules: a boot needs only `image`, and should not wait for cryptography to load.
"""
