"""Cross-validation folds that keep relatives together and do not depend on the order of people."""

import hashlib
import heapq
from collections import defaultdict

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.people import full_ids, rows_of
from admixprs.core.calls import NO_FID
from admixprs.errors import InputError
from admixprs.formats.tables.people import read_kinship
from admixprs.runtime.journal import journal

# An FID shared more widely than this labels a cohort or a population, not a family.
_LARGEST_FAMILY_SHARE = 0.1
_ALWAYS_A_FAMILY = 12  # people, however small the cohort


def related_pairs(people: pd.DataFrame, path: str, cutoff: float) -> Array:
    """(pairs, 2) rows of `people`: those whose kinship in the table `path` is above the cut-off."""
    sides = read_kinship(path, cutoff)
    pairs = np.column_stack([rows_of(side, people, path) for side in sides])
    found = pairs[(pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])]
    journal.count(f"Kinship above {cutoff:g}", "pairs", len(found), {"not among the people": len(pairs) - len(found)})
    if len(pairs) and (pairs < 0).all():
        journal.warn(f"None of the relatives in {path} is among the people. Check its IDs.")
    return found


def unrelated_people(people: pd.DataFrame, path: str, cutoff: float, priority: Array) -> Array:
    """A mask that keeps no related pair. Those with most relatives go first, and among them those of least priority."""
    relatives: dict[int, set[int]] = defaultdict(set)
    for one, other in related_pairs(people, path, cutoff).tolist():
        relatives[one].add(other)
        relatives[other].add(one)
    ids = full_ids(people).tolist()
    kept = np.ones(len(people), bool)
    queue = sorted((-len(own), priority[person], ids[person], person) for person, own in relatives.items())
    while queue:
        count, *_, person = heapq.heappop(queue)
        if -count == len(relatives[person]):
            kept[person] = False
            for other in relatives.pop(person):
                relatives[other].remove(person)
        elif relatives[person]:
            heapq.heappush(queue, (-len(relatives[person]), priority[person], ids[person], person))
    journal.count("Relatives", "people", kept.sum(), {"related to another": (~kept).sum()})
    return kept


def families(people: pd.DataFrame, king: str | None, cutoff: float) -> pd.Series:
    """Each person's family, by FID and by the kinship table `king`, labelled by the first ID in it."""
    sizes = people.fid.groupby(people.fid).transform("size")
    is_family = (people.fid != NO_FID) & (sizes <= max(_LARGEST_FAMILY_SHARE * len(people), _ALWAYS_A_FAMILY))
    groups = pd.factorize(people.fid.where(is_family, full_ids(people)))[0]
    if king:
        from scipy.sparse import coo_array, csgraph

        pairs = groups[related_pairs(people, king, cutoff)]
        links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(people), len(people)))
        groups = csgraph.connected_components(links, directed=False)[1][groups]
    order = np.argsort(np.array(people.iid + "\t" + people.fid), kind="stable")
    first = order[np.unique(groups[order], return_index=True)[1]]
    labels = people.iid.where(~people.shares_iid, full_ids(people))
    return labels.iloc[first[np.unique(groups, return_inverse=True)[1]]].reset_index(drop=True)


def assign_folds(family: pd.Series, cases: Array, count: int, seed: int) -> Array:
    """Each person's fold. Folds are near equal in size and in `cases`, which are all zero for a continuous trait."""
    groups, labels = pd.factorize(family)
    if len(labels) < count:
        raise InputError(f"{len(labels)} families are too few for {count} folds.")
    draws = [hashlib.blake2b(f"{seed} {label}".encode(), digest_size=8).digest() for label in labels]
    sizes = np.bincount(groups)
    order = np.lexsort((np.frombuffer(b"".join(draws), "<u8"), -np.bincount(groups, cases), -sizes))
    fold_of = np.empty(len(labels), np.int8)
    filled = [0] * count
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        fold = filled.index(min(filled))
        fold_of[group] = fold
        filled[fold] += size
    return fold_of[groups]
