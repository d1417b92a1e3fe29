"""``cluster`` at its defaults on public studies, beside baselines on the same held-out answers.

    python validation/real_studies.py --data DIR [--splits 5] [--sets faces brexit ...]

Each split holds out 15% of the answers at random. We never see them. Each baseline takes the best
of a small grid on those very answers, which favours it. Exits with 1 if a target is missed.
"""

import argparse
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd

import cvxclust as cc
from cvxclust.base.observations import Triplets
from cvxclust.base.scoring import accuracy, adjusted_rand
from cvxclust.studies.bradley_terry import bradley_terry
from cvxclust.studies.groups.baselines import latent_class_leads, majority_leads
from cvxclust.studies.groups.programs import MetricProgram, convex_scores
from cvxclust.studies.groups.responses import Features
from cvxclust.studies.rough import rough_solve

FILES = {
    "house84": "house-votes-84.data",
    "brexit": "votes.csv.gz",
    "vtaiwan": "votes.csv.gz",
    "faces": "cfd36_triplets_individual.csv.gz",
    "eggs30": "responses.json.gz",
    "eggs300": "responses.csv.gz",
    "salmon": "responses.csv.gz",
}
ARI_TARGETS = {"house84": 0.55, "brexit": 0.80, "vtaiwan": 0.70}
HELD_OUT = 0.15
SHARED = "one shared model"


def some(study, keep):
    arrays = {field.name: getattr(study, field.name) for field in fields(study)}
    return replace(study, **{k: v[keep] for k, v in arrays.items() if isinstance(v, np.ndarray)})


def our_accuracy(result, held):
    if isinstance(held, Triplets):
        return accuracy(result.logits(held.person, held.anchor, held.far, held.near))
    return accuracy(held.answer * result.logits(held.person, held.question))


def map_accuracy(embedding, held):
    points = embedding.fillna(0).to_numpy()
    far, near = (((points[held.anchor] - points[o]) ** 2).sum(1) for o in (held.far, held.near))
    return accuracy(far - near)


def best_on_path(model, lams, held):
    design, solution, best = held.design[held.question], None, 0.0
    for lam in lams:
        solution = rough_solve(model.with_lam(lam), solution, max_iter=25)
        best = max(best, accuracy(held.answer * convex_scores(solution, held.person, design)))
    return best


def baselines(study, test, seed):
    triplets = isinstance(study, Triplets)
    votes = study.votes()
    responses = Features.of(votes, "triplets" if triplets else "votes").responses(votes)
    kept, held = responses.select(~test), responses.select(test)
    scores = {
        "majority": accuracy(majority_leads(kept, held)),
        "latent class": accuracy(latent_class_leads([(kept, held)], seed)),
    }
    if len(votes) > 1.5 * len(votes.questions):  # Otherwise hardly any question is shared.
        program = MetricProgram(kept)
        multiples = np.array([1, 0.5] if triplets else [1, 0.7, 0.5, 0.35, 0.25])
        scores["metric clustering"] = best_on_path(program.model, program.unit * multiples, held)
    if triplets:
        pairs = Features.of(votes, "pairs")
        design = pairs.design(study.anchor, study.far, study.near)
        near, far = design.indices[design.data > 0], design.indices[design.data < 0]
        fits = (
            bradley_terry(near[~test], far[~test], len(pairs), ridge=ridge)
            for ridge in (None, 0.1, 0.3, 1.0, 3.0)
        )
        scores[SHARED] = max(accuracy(fit[near[test]] - fit[far[test]]) for fit in fits)
        everybody = np.zeros(len(study.people), int)
        maps = (cc.group_embeddings(some(study, ~test), everybody, size)[0] for size in (2, 6))
        scores["one shared embedding"] = max(map_accuracy(m, some(study, test)) for m in maps)
    if triplets and len(study) > len(pairs):  # Otherwise hardly any pair is.
        rows = np.column_stack([study.person, near, far])[~test]
        model = cc.one_bit(rows, 1.0, shape=(len(study.people), len(pairs)))
        lams = model.lam_max * np.array([0.7, 0.5, 0.35, 0.25, 0.15])
        scores["plain pair model"] = best_on_path(model, lams, pairs.responses(votes).select(test))
    return scores


def known_groups(folder, people):
    """The party, or Polis's own group; -1 for those whom Polis did not group."""
    if folder.name == "house84":
        return pd.factorize(pd.read_csv(folder / FILES["house84"], header=None)[0])[0]
    table = pd.read_csv(folder / "participants-votes.csv.gz", dtype={"participant": str})
    return table.set_index("participant")["group-id"].reindex(people).fillna(-1).to_numpy(int)


def measure(folder, splits, first):
    study = cc.read_study(folder / FILES[folder.name]).data
    rows = []
    for seed in range(first, first + splits):
        test = np.random.default_rng([seed, len(study)]).random(len(study)) < HELD_OUT
        result = cc.cluster(some(study, ~test))
        row = {"cvxclust": our_accuracy(result, some(study, test)), **baselines(study, test, seed)}
        row["K"] = result.clusters
        if folder.name in ARI_TARGETS:
            truth = known_groups(folder, study.people)
            for name, part in (("ARI", study), ("ARI on the split", some(study, ~test))):
                labels = cc.cluster(part, 2, seed=seed).labels
                row[name] = adjusted_rand(truth[truth >= 0], labels[truth >= 0])
        rows.append(row)
    means = pd.DataFrame(rows).mean()
    print(f"{folder.name}: {means.round(4).to_dict()}\nLast split: {result}\n", flush=True)
    return means


def missed(name, means):
    rivals = means.drop(["cvxclust", "K", "ARI", "ARI on the split"], errors="ignore")
    if means["cvxclust"] < rivals.max() - 0.01:
        yield f"{name}: more than 0.01 under {rivals.idxmax()}"
    if name == "faces" and means["cvxclust"] < means[SHARED] + 0.015:
        yield f"faces: less than 0.015 above {SHARED}"
    if name in ARI_TARGETS and means["ARI"] < ARI_TARGETS[name]:
        yield f"{name}: ARI under {ARI_TARGETS[name]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    options = parser.parse_args()
    means = {n: measure(options.data / n, options.splits, options.seed) for n in options.sets}
    print(pd.DataFrame(means).round(4).to_string(na_rep="-"))
    misses = [miss for name, row in means.items() for miss in missed(name, row)]
    print(*misses or ["Every target is met, with ARI judged on all answers."], sep="\n")
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
