"""Hashes and Merkle trees, as docs/fingerprint.md defines them. Nothing here reads a file."""

from ringprint.fingerprint.hashes import Hash, bits_flipped, hash_function
from ringprint.fingerprint.merkle import Tree, leaf_hash, root_from_path
from ringprint.fingerprint.shape import Fingerprint, component_tree, label

__all__ = [
    "Fingerprint",
    "Hash",
    "Tree",
    "bits_flipped",
    "component_tree",
    "hash_function",
    "label",
    "leaf_hash",
    "root_from_path",
]
