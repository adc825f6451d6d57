"""Trees and inclusion paths, against published vectors and the recursive definition."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ringprint.recording.fingerprint import Tree, hash_function, leaf_hash, root_from_path
from support import second_verifier
from support.vectors import vectors

SHA256 = hash_function("sha256")
LEAVES = st.lists(st.binary(max_size=3), max_size=40)
seeded = settings(derandomize=True, deadline=None, database=None)


def test_roots_agree_with_the_vectors():
    known = vectors("rfc6962/tree.json")
    leaves = [bytes.fromhex(leaf) for leaf in known["leaves_hex"]]
    roots = [Tree(SHA256, leaves[:size]).root().hex() for size in range(len(leaves) + 1)]
    assert roots == known["root_hex_by_size"]


def test_inclusion_agrees_with_the_vectors_rejections_included():
    cases = vectors("rfc6962/inclusion.json")
    assert {case["wantErr"] for case in cases} == {True, False}
    for case in cases:
        leaf, root, *path = map(
            base64.b64decode, [case["leafHash"], case["root"], *(case["proof"] or [])]
        )
        try:
            accepted = root_from_path(SHA256, leaf, case["leafIdx"], case["treeSize"], path) == root
        except ValueError:
            accepted = False
        assert accepted != case["wantErr"], case["file"]


@seeded
@given(LEAVES, st.sampled_from(sorted(second_verifier.HASHES)))
def test_a_growing_tree_is_the_recursive_one_at_every_size(leaves, algorithm):
    tree = Tree(hash_function(algorithm))
    for size, leaf in enumerate(leaves, 1):
        tree.append(leaf)
        assert tree.root() == second_verifier.tree(second_verifier.HASHES[algorithm], leaves[:size])


@pytest.mark.parametrize("size", [*range(1, 19), 33])
def test_each_path_leads_to_the_root_from_its_own_place_only(size):
    tree = Tree(SHA256, (bytes([leaf]) for leaf in range(size)))
    for index in range(size):
        leaf, path = leaf_hash(SHA256, bytes([index])), tree.path(index)
        assert root_from_path(SHA256, leaf, index, size, path) == tree.root()
        for other in range(size):
            if other != index and len(tree.path(other)) == len(path):
                assert root_from_path(SHA256, leaf, other, size, path) != tree.root()
        with pytest.raises(ValueError, match="needs"):
            root_from_path(SHA256, leaf, index, size, [*path, leaf])


@seeded
@given(LEAVES, LEAVES, LEAVES)
def test_descending_finds_the_first_leaf_that_differs(shared, one, other):
    one, other = shared + one, shared + other
    same = 0
    while same < min(len(one), len(other)) and one[same] == other[same]:
        same += 1
    assert Tree(SHA256, one).common_leaves(Tree(SHA256, other)) == same
