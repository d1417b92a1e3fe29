"""``cluster`` at its defaults on public studies, beside baselines on the same held-out answers.

    python validation/real_studies.py --data DIR [--splits 5] [--sets faces ...] [--only structure]

Prediction: each split holds out 15% of the trials at random. We never see them. Each baseline takes
the best of a small grid on those very answers, which favours it. Structure: five seeds on all the
answers. Exits with 1 if
- our accuracy is 0.01 under a baseline's, or our log loss 2 standard errors over latent classes';
- the structure and the number of parts repeat on four seeds for under 80% of the studies;
- brexit or house84 is not split in two; or
- two parts match the known groups under 0.75 on brexit, or elsewhere 0.02 under plain EM's.
"""

import argparse
import sys
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd

import cvxclust as cc
from cvxclust.base.holdout import deal
from cvxclust.base.observations import Triplets
from cvxclust.base.scoring import accuracy, adjusted_rand
from cvxclust.studies.bradley_terry import bradley_terry
from cvxclust.studies.groups.baselines import latent_class_leads, majority_leads
from cvxclust.studies.groups.latent_classes import fit_classes
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.relaxations import MetricRelaxation, convex_scores
from cvxclust.studies.groups.responses import Features

FILES = {
    "house84": "house-votes-84.data",
    "brexit": "votes.csv.gz",
    "vtaiwan": "votes.csv.gz",
    "canada": "votes.csv.gz",
    "taxes": "votes.csv.gz",
    "housing": "votes.csv.gz",
    "faces": "cfd36_triplets_individual.csv.gz",
    "eggs30": "responses.json.gz",
    "eggs300": "responses.csv.gz",
    "salmon": "responses.csv.gz",
}
PARTS, HELD_OUT = 20, 3
SEEDS = 5
SHARED = "one shared model"


def some(study, keep):
    arrays = {field.name: getattr(study, field.name) for field in fields(study)}
    return replace(study, **{k: v[keep] for k, v in arrays.items() if np.shape(v) == keep.shape})


def our_leads(result, held):
    if isinstance(held, Triplets):
        return result.logits(held.person, held.anchor, held.far, held.near)
    return held.answer * result.logits(held.person, held.question)


def map_accuracy(embedding, held):
    points = embedding.fillna(0).to_numpy()
    far, near = (((points[held.anchor] - points[o]) ** 2).sum(1) for o in (held.far, held.near))
    return accuracy(far - near)


def best_on_path(model, lams, held, tol):
    design, solution, best = held.design[held.question], None, 0.0
    for lam in lams:
        solution = model.with_lam(lam).solve(tol=tol, warm_start=solution)
        best = max(best, accuracy(held.answer * convex_scores(solution, held.person, design)))
    return best


def compare(study, seed):
    """One split's accuracies, and each answer's log loss under latent classes less ours."""
    triplets, votes = isinstance(study, Triplets), study.votes()
    responses = Features.of(votes, "triplets" if triplets else "votes").responses(votes)
    test = deal(responses.person, [responses.trial], PARTS, seed) < HELD_OUT
    kept, held = responses.select(~test), responses.select(test)
    ours = our_leads(cc.cluster(some(study, ~test)), some(study, test))
    classes = latent_class_leads([(kept, held)], seed)
    scores = {
        "cvxclust": accuracy(ours),
        "majority": accuracy(majority_leads(kept, held)),
        "latent class": accuracy(classes),
    }
    if len(votes) > 1.5 * len(votes.questions):  # Otherwise hardly any question is shared.
        model = MetricRelaxation(profile_fitter(kept)).model
        multiples = np.array([1, 0.5] if triplets else [1, 0.7, 0.5, 0.35, 0.25])
        scores["metric clustering"] = best_on_path(model, model.lam * multiples, held, 0.03)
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
    return scores, np.logaddexp(0, -np.array([ours, classes]))


def known_groups(folder, people):
    """The party, or Polis's own group; -1 for those whom Polis did not group."""
    if folder.name == "house84":
        return pd.factorize(pd.read_csv(folder / FILES["house84"], header=None)[0])[0]
    table = pd.read_csv(folder / "participants-votes.csv.gz", dtype={"participant": str})
    return table.set_index("participant")["group-id"].reindex(people).fillna(-1).to_numpy(int)


def prediction(folders, seeds):
    columns, missed = {}, []
    for folder in folders:
        study = cc.read_study(folder / FILES[folder.name]).data
        scores, losses = zip(*(compare(study, seed) for seed in seeds), strict=True)
        means, (ours, theirs) = pd.DataFrame(scores).mean(), np.hstack(losses)
        error = np.std(ours - theirs) / np.sqrt(len(losses[0][0]))
        columns[folder.name] = {
            **means,
            "our log loss": ours.mean(),
            "latent classes' log loss": theirs.mean(),
            "standard error of the difference": error,
        }
        if means["cvxclust"] < means.max() - 0.01:
            missed.append(f"{folder.name}: accuracy more than 0.01 under {means.idxmax()}")
        if ours.mean() > theirs.mean() + 2 * error:
            missed.append(f"{folder.name}: log loss over that of latent classes")
    print("| |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for name, row in pd.DataFrame(columns).iterrows():
        print(f"| {name} |", " | ".join("" if x != x else f"{x:.3f}" for x in row), "|")
    return missed


def matches(folder, study, result):
    """With the known groups: ours in two parts, and the best of ten runs of plain EM."""
    truth, rng = known_groups(folder, study.people), np.random.default_rng(0)
    data = result.fit.features.responses(study)
    plain = max((fit_classes(data, 2, rng) for _ in range(10)), key=lambda fit: fit.likelihood)
    found = (
        (result if result.clusters == 2 else cc.cluster(study, 2)).labels,
        plain.belonging.argmax(1),
    )
    return [adjusted_rand(truth[truth >= 0], labels[truth >= 0]) for labels in found]


def structure(folders):
    print("| Study | Verdict | Seeds | Stability | Match | Plain EM's |\n|---|---|--:|---|--:|--:|")
    missed, steady = [], []
    for folder in folders:
        study = cc.read_study(folder / FILES[folder.name]).data
        results = [cc.cluster(study, seed=seed) for seed in range(SEEDS)]
        (kind, count), seeds = Counter((r.structure, r.clusters) for r in results).most_common(1)[0]
        steady.append(seeds >= SEEDS - 1)
        stable = sorted(r.stability for r in results if r.clusters > 1)
        span, match = f"{stable[0]:.2f} to {stable[-1]:.2f}" if stable else "", " | "
        if not isinstance(study, Triplets):
            ours, plain = matches(folder, study, results[0])
            match = f"{ours:.2f} | {plain:.2f}"
            if ours < (0.75 if folder.name == "brexit" else plain - 0.02):
                missed.append(f"{folder.name}: match with the known groups")
        if folder.name in ("brexit", "house84") and any(r.clusters != 2 for r in results):
            missed.append(f"{folder.name}: not split in two")
        print(f"| {folder.name} | {kind}, {count} | {seeds} | {span} | {match} |", flush=True)
    return missed + ["too few verdicts repeat"] * bool(np.mean(steady) < 0.8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--only", choices=("prediction", "structure"))
    options = parser.parse_args()
    folders, missed = [options.data / name for name in options.sets], []
    if options.only != "prediction":
        missed += structure(folders)
    if options.only != "structure":
        missed += prediction(folders, range(options.seed, options.seed + options.splits))
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main()
