import io
from itertools import combinations

import dendropy
import numpy as np
import pytest
from Bio import Phylo
from scipy.cluster.hierarchy import cophenet, leaves_list, linkage

from fastclust.hierarchy import to_newick
from tests.oracles.support import list_branches

NAMES = [
    "plain",
    "two words",
    "a_b",
    "it's",
    "a''b'",
    '"x"',
    "(a,b)",
    "[note]",
    "a:1",
    "end;",
    "猫 é",
    "tab\t",
    " ",
    "1e5",
    "-",
    "a\\b",
    "{x=1}",
]
Z = linkage(np.random.default_rng(0).random((len(NAMES), 3)), "average")


def parse_with_dendropy(text):
    tree = dendropy.Tree.get(data=text, schema="newick")
    return [leaf.taxon.label for leaf in tree.leaf_node_iter()]


def parse_with_biopython(text):
    return [leaf.name for leaf in Phylo.read(io.StringIO(text), "newick").get_terminals()]


@pytest.mark.parametrize("read", [parse_with_dendropy, parse_with_biopython])
def test_newick_labels_round_trip(read):
    assert read(to_newick(Z, NAMES)) == [NAMES[leaf] for leaf in leaves_list(Z)]
    assert read(to_newick([[0, 1, 1, 2]], ["a;\nb", "c\r\nd"])) == ["a; b", "c d"]


def test_newick_lengths_and_support_round_trip():
    support = np.linspace(0, 1, len(Z))
    tree = Phylo.read(io.StringIO(to_newick(Z, support=support)), "newick")
    paths = [tree.distance(str(a), str(b)) for a, b in combinations(range(len(NAMES)), 2)]
    assert paths == pytest.approx(2 * cophenet(Z))
    actual = {
        frozenset(int(leaf.name) for leaf in clade.get_terminals()): clade.confidence
        for clade in tree.get_nonterminals()
    }
    assert actual == dict(zip(list_branches(Z), support, strict=True))


def test_newick_handles_deep_tree():
    n = 20_000
    chain = [[n + i - 1 if i else 0, i + 1, 0, i + 2] for i in range(n - 1)]
    rest = ":0.0".join(f",{leaf}:0.0)" for leaf in range(1, n))
    assert to_newick(chain) == "(" * (n - 1) + "0:0.0" + rest + ";"


@pytest.mark.parametrize(
    ("height", "options", "message"),
    [
        (np.inf, {}, "infinite height"),
        (1, {"labels": "abc"}, "labels has 3"),
        (1, {"support": [1, 1]}, "support has shape"),
        (1, {"support": [np.nan]}, "support has NaN"),
    ],
)
def test_newick_rejects_invalid_input(height, options, message):
    with pytest.raises(ValueError, match=message):
        to_newick([[0, 1, height, 2]], **options)
