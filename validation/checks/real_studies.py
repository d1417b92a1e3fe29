"""``cluster`` at its defaults on public studies, beside baselines on the same held-out answers.

    python -m validation.checks.real_studies --data DIR [--splits 5] [--sets faces ...]
        [--only PART]

Prediction: each split holds out 15% of the trials at random. We never see them. Each baseline takes
the best of a small grid on those very answers, which favours it. Structure: ten seeds on all the
answers. Exits with 1 if
- our accuracy is 0.01 under a baseline's, or our log loss 2 standard errors over latent classes';
- two verdicts on one study differ, and neither is borderline;
- senate116 is ever borderline or not two groups, or brexit or house84 is not split in two; or
- two parts match the known groups under 0.75 on brexit, or elsewhere 0.02 under plain EM's.
"""

import argparse
import sys
from collections import Counter
from dataclasses import fields, replace
from itertools import combinations, product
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
    "senate116": "S116_votes.csv.gz",
    "house84": "house-votes-84.data",
    "brexit": "votes.csv.gz",
    "ubi": "votes.csv.gz",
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
SEEDS = 10
CAST_CODES = {1: "yes", 6: "no", 7: "unanswered", 9: "unanswered"}
SHARED = "one shared model"


def read(folder):
    values = CAST_CODES if folder.name == "senate116" else None
    return cc.read_study(folder / FILES[folder.name], values=values).data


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
    if folder.name == "senate116":
        parties = pd.read_csv(folder / "parties.csv", dtype=str, index_col="icpsr")["party_code"]
        return (parties.reindex(people) == "200").to_numpy(int)
    table = pd.read_csv(folder / "participants-votes.csv.gz", dtype={"participant": str})
    return table.set_index("participant")["group-id"].reindex(people).fillna(-1).to_numpy(int)


def prediction(folders, seeds):
    columns, missed = {}, []
    for folder in folders:
        study = read(folder)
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
    print("| Study | Verdict | Seeds | Borderline | Stability | Match | Plain EM's |")
    print("|---|---|--:|--:|---|--:|--:|")
    missed = []
    for folder in folders:
        study = read(folder)
        results = [cc.cluster(study, seed=seed) for seed in range(SEEDS)]
        (kind, count), seeds = Counter((r.structure, r.clusters) for r in results).most_common(1)[0]
        firm = [(r.structure, r.clusters, r.arbitrary) for r in results if not r.borderline]
        if len(set(firm)) > 1:
            missed.append(f"{folder.name}: verdicts that are not borderline differ")
        if folder.name == "senate116" and firm != [("groups", 2, False)] * SEEDS:
            missed.append("senate116: not plainly two groups")
        stable = sorted(r.stability for r in results if r.clusters > 1)
        span, match = f"{stable[0]:.2f} to {stable[-1]:.2f}" if stable else "", " | "
        if not isinstance(study, Triplets):
            ours, plain = matches(folder, study, results[0])
            match = f"{ours:.2f} | {plain:.2f}"
            if ours < (0.75 if folder.name == "brexit" else plain - 0.02):
                missed.append(f"{folder.name}: match with the known groups")
        if folder.name in ("brexit", "house84") and any(r.clusters != 2 for r in results):
            missed.append(f"{folder.name}: not split in two")
        verdict = f"{kind}, {count} | {seeds} | {SEEDS - len(firm)}"
        print(f"| {folder.name} | {verdict} | {span} | {match} |", flush=True)
    return missed


def two_parts(folders, seeds):
    """Polis's groups are no truth. So two parts are judged by what they predict, and by repeating.

    Each method labels the people from four fifths of the votes. Each part's rates of yes then
    predict the other fifth. Polis's labels saw every vote, which favours them.
    """
    print("| Study | Our log loss | Plain EM's | Polis's | Error | Ours repeat | Plain EM's |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for folder in folders:
        study = read(folder)
        polis, data = (
            known_groups(folder, study.people),
            Features.of(study, "votes").responses(study),
        )
        losses, found = [], []
        for seed, fold in product(seeds, range(5)):
            test = deal(data.person, [data.trial], 5, seed) == fold
            kept, rng = data.select(~test), np.random.default_rng([seed, fold])
            plain = max((fit_classes(kept, 2, rng) for _ in range(10)), key=lambda f: f.likelihood)
            found.append([cc.cluster(some(study, ~test), 2).labels, plain.belonging.argmax(1)])
            held = data.select(test & (polis[data.person] >= 0))
            losses.append([log_losses(kept, held, labels) for labels in (*found[-1], polis)])
        ours, theirs, by_polis = np.hstack(losses)
        error = np.std(ours - theirs) / np.sqrt(len(ours) / len(seeds))
        repeats = [
            np.mean([adjusted_rand(a[polis >= 0], b[polis >= 0]) for a, b in combinations(runs, 2)])
            for runs in zip(*found, strict=True)
        ]
        figures = [f"{x:.3f}" for x in (ours.mean(), theirs.mean(), by_polis.mean(), error)]
        print(f"| {folder.name} |", " | ".join(figures + [f"{x:.2f}" for x in repeats]), "|")


def log_losses(kept, held, labels):
    """Of each held-out vote, by its part's rate of yes, drawn a little towards everybody's."""
    counts = kept.by_outcome(np.eye(labels.max() + 2)[labels]).reshape(2, kept.questions, -1)
    common = (counts.sum(2, keepdims=True) + 0.5) / (counts.sum((0, 2), keepdims=True) + 1)
    chances = (counts + 3 * common) / (counts.sum(0) + 3)
    return -np.log(chances[(held.answer < 0).astype(int), held.question, labels[held.person]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--only", choices=("prediction", "structure", "two-parts"))
    options = parser.parse_args()
    folders, missed = [options.data / name for name in options.sets], []
    seeds = range(options.seed, options.seed + options.splits)
    if options.only in (None, "structure"):
        missed += structure(folders)
    if options.only in (None, "two-parts"):
        two_parts([one for one in folders if (one / "participants-votes.csv.gz").exists()], seeds)
    if options.only in (None, "prediction"):
        missed += prediction(folders, seeds)
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main()
