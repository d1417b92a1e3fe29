"""How often ``cluster`` says "groups", on people who are in groups and on people who are not.

    python -m validation.checks.structure [--seeds 100] [--only WORD] [--whole]

It runs the step of ``cluster`` that decides this, or with --whole all of it. Where ``cluster``
would weigh two methods, the worse verdict counts. Exits with 1 unless people who are not in groups
are said to be in at most 5% of the seeds, and groups are counted rightly in at least 95%.
"""

import argparse
import sys
import zlib
from functools import partial

import numpy as np

import cvxclust as cc
from cvxclust.readers.sources import study_in
from cvxclust.studies.groups.candidates import Candidates
from cvxclust.studies.groups.grouping import Screened
from cvxclust.studies.groups.method import kinds_to_try
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.responses import Features
from cvxclust.studies.groups.sources import as_votes
from cvxclust.studies.groups.structure import Judge, useful_counts
from validation.support.populations import (
    camps,
    keyed_votes,
    sparse_votes,
    toss,
    trait_triplets,
    trait_votes,
    twice,
    weighted_triplets,
    yea_sayers,
)

ALIKE = np.ones((120, 4))


def planted_votes(rng):
    groups = int(rng.integers(2, 31))
    return keyed_votes(rng, groups, max(120, 15 * groups), slip=0.1), groups


def planted_triplets(rng, most, **design):
    groups = int(rng.integers(2, most + 1))
    weights = np.eye(groups)[np.arange(max(100, 20 * groups)) % groups]
    return weighted_triplets(rng, weights, **design), groups


# Name -> the maker, and the number of groups, or None if the maker returns it.
POPULATIONS = {
    "Votes: one trait": (trait_votes, 0),
    "Votes: one trait, steep link": (partial(trait_votes, slope=4), 0),
    "Votes: one even trait": (partial(trait_votes, shape="even"), 0),
    "Votes: one skewed trait": (partial(trait_votes, shape="skewed"), 0),
    "Votes: two traits": (partial(trait_votes, traits=2), 0),
    "Votes: three traits": (partial(trait_votes, traits=3), 0),
    "Votes: noise": (lambda rng: toss(rng, np.full((150, 50), 0.5), 0.7), 0),
    "Votes: uneven care": (
        lambda rng: keyed_votes(rng, 1, 200, 60, rng.choice([0.03, 0.35], (200, 1))),
        0,
    ),
    "Votes: everybody twice": (lambda rng: twice(toss(rng, np.full((40, 60), 0.5))), 0),
    "Votes: side bias": (yea_sayers, 0),
    "Votes: 2 to 30 groups": (planted_votes, None),
    "Votes: two camps": (partial(trait_votes, shape="camps", slope=2.7), 2),
    "Votes: two camps, 4 to 1": (partial(trait_votes, shape="unequal camps", slope=2.2), 2),
    "Votes: three camps": (partial(trait_votes, shape="three camps", people=300, slope=4.2), 3),
    "Votes: one trait, 1,000 people, 10 questions": (
        partial(trait_votes, people=1000, questions=10, slope=2.5),
        0,
    ),
    "Votes: three traits, few answers each": (sparse_votes, 0),
    "Votes: a tight camp and a loose one": (partial(camps, shapes=[(90, -2, 0.2), (70, 2, 1)]), 2),
    "Votes: two camps, a tenth between": (
        partial(camps, shapes=[(60, -2, 0.4), (50, 2, 0.4), (12, 0, 0.9)]),
        2,
    ),
    "Votes: one trait, and a bloc of nine": (
        lambda rng: np.r_[trait_votes(rng, people=190, questions=80), keyed_votes(rng, 1, 9, 80)],
        2,
    ),
    "Votes: a camp that says yes to 97%": (
        lambda rng: np.r_[toss(rng, np.full((35, 60), 0.97)), keyed_votes(rng, 1, 65, 60)],
        2,
    ),
    "Triplets: one trait": (trait_triplets, 0),
    "Triplets: one trait, shared pool": (partial(trait_triplets, pool=120), 0),
    "Triplets: one even trait": (partial(trait_triplets, shape="even"), 0),
    "Triplets: two traits": (partial(trait_triplets, traits=2), 0),
    "Triplets: three traits": (partial(trait_triplets, traits=3), 0),
    "Triplets: noise": (lambda rng: weighted_triplets(rng, ALIKE, slip=0.5), 0),
    "Triplets: uneven care": (
        lambda rng: weighted_triplets(rng, ALIKE, slip=rng.choice([0.03, 0.35], 120)),
        0,
    ),
    "Triplets: everybody twice": (
        lambda rng: twice(weighted_triplets(rng, ALIKE[:40], slip=0.5)),
        0,
    ),
    "Triplets: side bias": (
        lambda rng: weighted_triplets(rng, ALIKE, each=60, pool=60, lefts=18),
        0,
    ),
    "Triplets: 2 to 8 groups": (partial(planted_triplets, most=8), None),
    "Triplets: 2 to 30 groups, shared pool": (partial(planted_triplets, most=30, pool=100), None),
    "Triplets: two camps": (partial(trait_triplets, shape="camps"), 2),
}


def groups_found(source, whole):
    """For each method that ``cluster`` would try: the groups, or 0, and if that is borderline."""
    if whole:
        result = cc.cluster(source)
        return [(result.clusters * (result.structure == "groups"), result.borderline)]
    study, found = study_in(source), []
    votes, side = as_votes(study)
    for kind in kinds_to_try(study, votes, "auto")[0]:
        kept = Screened.of(Features.of(votes, kind).responses(votes, side)).kept
        candidates = Candidates(profile_fitter(kept), 0)
        judge = Judge(candidates, useful_counts(candidates, silent), None, silent)
        counts = [one.mixture.count if (one := judge.groups(b)) else 0 for b in (0, 1, -1)]
        found.append((counts[0], len(set(counts)) > 1))
    return found


def silent(message):
    pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--only", default="")
    parser.add_argument("--whole", action="store_true")
    options = parser.parse_args()
    print(
        f"| People | Truth | Right, of {options.seeds} | Borderline | Wrong, and not borderline |"
    )
    print("|---|---|--:|--:|--:|")
    missed = []
    for name, (make, groups) in POPULATIONS.items():
        if options.only not in name:
            continue
        right = close = misled = 0
        for seed in range(options.first, options.first + options.seeds):
            made = make(np.random.default_rng([seed, zlib.crc32(name.encode())]))
            study, truth = made if groups is None else (made, groups)
            found = groups_found(study, options.whole)
            right += all(count == truth for count, _ in found)
            close += any(borderline for _, borderline in found)
            misled += any(count != truth and not borderline for count, borderline in found)
        kind = "no groups" if groups == 0 else "groups"
        print(f"| {name} | {kind} | {right} | {close} | {misled} |", flush=True)
        missed += [name] * (right < 0.95 * options.seeds)
    sys.exit(f"Under 95%: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
