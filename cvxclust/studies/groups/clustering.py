"""``cluster``: from a study to its groups."""

from __future__ import annotations

from numbers import Integral
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from cvxclust.base.arguments import check_count, is_auto
from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Votes
from cvxclust.base.scoring import accuracy, advantage
from cvxclust.engines.status import Settings
from cvxclust.readers import ReadOptions
from cvxclust.studies.groups import baselines, cautions
from cvxclust.studies.groups.fit import Fit
from cvxclust.studies.groups.members import settle, true_groups
from cvxclust.studies.groups.method import candidates
from cvxclust.studies.groups.prediction import Predictor
from cvxclust.studies.groups.profiles import Profiles
from cvxclust.studies.groups.programs import MetricProgram, PairProgram, Program
from cvxclust.studies.groups.responses import Features, Responses
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.groups.selection import Report, Search, hold_out, search
from cvxclust.studies.groups.sources import as_study, as_votes
from cvxclust.studies.groups.stability import split_half

MAX_GIVEN = 100


class _Trial(NamedTuple):
    program: Program
    search: Search
    leads: Array  # Our predictions of the held-out answers, positive where right.


def cluster(
    source: Any,
    clusters: int | None = None,
    *,
    lam: float | str = "auto",
    method: str = "auto",
    backend: str = "admm",
    tol: float = 1e-4,
    seed: int = 0,
    progress: Report | None = None,
    **reading: Unpack[ReadOptions],
) -> Clustering:
    """Find the groups of people in a study of votes or triplets.

    Args:
        source: Files or a DataFrame for ``read_study``, what that returns, or a people x
            questions matrix of 1 and -1, with 0 or NaN for unanswered.
        clusters: The number of groups. By default, the fewest that predict held-out answers
            about as well as any number does, which may be one.
        lam: The weight of the nuclear norm. "auto" chooses it on held-out answers.
        method: "metric" (metric clustering), "pairs" (the pair model, for triplets) or "auto".
        backend: The solver of the final, certified program. Searches always use the ADMM.
        tol: The relative gap to certify.
        seed: Seeds the held-out answers, k-means and the split halves.
        progress: Called with a short message as each step begins.
        reading: Keywords of ``read_study``, such as ``values``, ``where`` and ``labels``.
    """
    report = progress or (lambda message: None)
    Settings(tol)
    study = as_study(source, **reading)
    votes = as_votes(study)
    _check(votes, clusters, seed)
    given_lam: Any = None if is_auto(lam) else lam
    kinds, reason = candidates(study, votes, method)

    trials, held_out = [], None
    for kind in kinds:
        responses = Features.of(votes, kind).responses(votes)
        program = _program(responses)
        _check_solvable(program, given_lam, backend)
        held_out = held_out or hold_out(responses, seed)
        found = search(program, held_out, given_lam, clusters, seed, report)
        trials.append(_Trial(program, found, found.untuned_leads()))
    assert held_out is not None
    trial, reason = (
        (trials[0], reason) if len(trials) == 1 else _better(trials[0], trials[1], reason)
    )
    program, found, leads = trial

    multiple, count, weights = found.choose()
    model = program.model.with_lam(program.lam(multiple, count) if given_lam is None else given_lam)
    solution = model.solve(
        backend, tol=tol, callback=lambda step: report(f"Solving, iteration {step.iteration}")
    )
    report("Grouping")
    chart = program.map(solution, count)
    labels = chart.groups(count, seed)
    labels = labels if clusters else true_groups(program.fitter, labels)[0]
    people, keys, fitted, ordinary = settle(program, labels, votes.people)
    report("Comparing two halves of the people")
    stability = split_half(program, multiple, len(keys), ~people["outlier"].to_numpy(), seed)
    report("Fitting the baselines")
    table = _accuracy_table(trial, held_out, seed)

    evidence = found.supported_clusters() > 1 and len(keys) > 1
    notes = (
        *cautions.about_data(program.responses, leads),
        *cautions.about_lam(given_lam, program.unit),
        *cautions.about_groups(len(keys), clusters, evidence, stability),
    )
    consensus = program.fitter.consensus.scores[:, 0]
    return Clustering(
        study=study,
        people=people,
        keys=pd.DataFrame(keys.T, _question_index(votes)).add_prefix("cluster_"),
        coordinates=_coordinates(chart.points, people),
        method=program.name,
        reason=reason,
        clusters_given=clusters,
        evidence=evidence,
        lam_table=found.lam_table(program.unit, multiple),
        clusters_table=found.clusters_table(count),
        accuracy=table,
        held_out=len(leads),
        stability=stability,
        notes=notes,
        seed=seed,
        solution=solution,
        fit=Fit(program.responses.features, Profiles(fitted.scores, fitted.shares), ordinary),
        predictor=Predictor(program.responses, consensus, solution, fitted, weights, seed),
    )


def _check(votes: Votes, clusters: Any, seed: Any) -> None:
    active = len(np.unique(votes.person))
    check_count("seed", seed, least=0)
    if active < 2:
        raise InputError(
            f"Groups need answers from at least 2 people, and this study has {active}. If each "
            "person has a file, name them all; if there is a column of people, name it with "
            "--column person=HEADER."
        )
    if clusters is None:
        return
    if not (isinstance(clusters, Integral) and 1 <= int(clusters) <= MAX_GIVEN):
        raise InputError(
            f"The number of groups must be a whole number from 1 to {MAX_GIVEN}, not "
            f"{clusters!r}. Leave it out to have it chosen."
        )
    if int(clusters) > active:
        raise InputError(
            f"{clusters} groups were asked for, but only {active} people gave answers. "
            "Ask for fewer, or leave the number out to have it chosen."
        )


def _program(responses: Responses) -> Program:
    pairs = responses.features.kind == "pairs"
    try:
        return PairProgram(responses) if pairs else MetricProgram(responses)
    except TooLargeError as error:
        columns = "pairs of objects" if pairs else "questions"
        raise TooLargeError(f"{error} Its rows are people, and its columns {columns}.") from None


def _check_solvable(program: Program, lam: float | None, backend: str) -> None:
    """Refuse now what the final solve would refuse after the searches."""
    if lam is not None:
        program.model.with_lam(lam)
    program.model.require_backend(backend)


def _better(metric: _Trial, pairs: _Trial, design: str) -> tuple[_Trial, str]:
    """The paper's program, unless the pair model is right more often by 2 standard errors."""
    # The detail is the same for both, and would hide the difference.
    by_metric, by_pairs = (trial.search.untuned_leads(scores=3) for trial in (metric, pairs))
    ours, theirs = f"{accuracy(by_metric):.3f}", f"{accuracy(by_pairs):.3f}"
    if advantage(by_pairs, by_metric) >= 2:
        verdict = f"it predicts held-out answers better ({theirs} against {ours})"
        return pairs, f"The pair model: {design}, and {verdict}."
    verdict = f"the pair model predicts held-out answers no better ({theirs} against {ours})"
    return metric, f"Metric clustering: {design}, and {verdict}."


def _accuracy_table(trial: _Trial, held_out: list[Array], seed: int) -> pd.DataFrame:
    data = trial.program.responses
    splits = [(data.select(~held), data.select(held)) for held in held_out]
    leads = {
        "cvxclust": trial.leads,
        "convex part": trial.search.untuned_leads(scores=2),
        "majority": np.concatenate([baselines.majority_leads(*split) for split in splits]),
        "latent class": baselines.latent_class_leads(splits, seed),
    }
    if data.features.kind == "pairs":
        leads["one shared model"] = trial.search.consensus
    scores = pd.Series({name: accuracy(lead) for name, lead in leads.items()})
    errors = np.sqrt(scores * (1 - scores) / len(trial.leads))
    return pd.DataFrame({"accuracy": scores, "standard_error": errors}).rename_axis("predictor")


def _question_index(votes: Votes) -> pd.Index:
    return votes.questions if votes.questions.nlevels > 1 else votes.questions.rename("question")


def _coordinates(points: Array, people: pd.DataFrame) -> pd.DataFrame:
    plane = np.pad(points[:, :2], ((0, 0), (0, max(0, 2 - points.shape[1]))))
    plane[people["cluster"] < 0] = np.nan
    return pd.DataFrame(plane, pd.Index(people["person"]), ["x", "y"])
