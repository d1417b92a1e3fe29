"""``cluster``: from a study to its groups."""

from __future__ import annotations

from numbers import Integral
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from cvxclust.base.arguments import check_count, is_auto
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Votes
from cvxclust.base.scoring import accuracy, mean_log_loss
from cvxclust.engines.status import Settings
from cvxclust.readers import ReadOptions
from cvxclust.readers.sources import study_in
from cvxclust.studies.groups import baselines, cautions
from cvxclust.studies.groups.candidates import Candidates
from cvxclust.studies.groups.fit import Fit
from cvxclust.studies.groups.grouping import Screened, group
from cvxclust.studies.groups.maps import Axes, Departures, main_axes
from cvxclust.studies.groups.members import Members, without
from cvxclust.studies.groups.memory import require_room
from cvxclust.studies.groups.method import kinds_to_try
from cvxclust.studies.groups.prediction import Predictor
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.relaxations import Relaxation, relaxation_of
from cvxclust.studies.groups.responses import Features
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.groups.sources import as_votes
from cvxclust.studies.groups.stability import UNMEASURED
from cvxclust.studies.groups.structure import Report, Verdict, find_structure
from cvxclust.studies.groups.validation import Validation

MAX_GIVEN = 100
AXES = ["axis_1", "axis_2"]
METHODS = {"votes": "metric", "triplets": "metric", "pairs": "pairs", "items": "items"}


class _Attempt(NamedTuple):
    """The study on one kind of features."""

    screened: Screened
    program: Relaxation
    candidates: Candidates
    validation: Validation
    verdict: Verdict


def cluster(
    source: Any,
    clusters: int | None = None,
    *,
    lam: float | str = "auto",
    method: str = "auto",
    backend: str = "auto",
    tol: float = 1e-4,
    seed: int = 0,
    progress: Report | None = None,
    **reading: Unpack[ReadOptions],
) -> Clustering:
    """Find the groups of people in a study of votes, triplets or comparisons.

    The function first decides whether the people form distinct groups, differ by degrees, or do not
    differ. It then solves the convex program, places each person, flags outliers, and measures how
    well held-out answers are predicted. The convex solve is certified. The step from its optimum to
    the groups is nonconvex, and so is not.

    Parameters
    ----------
    source : path, list of paths, DataFrame, Reading, study, or array of shape (people, questions)
        Whatever `read_study` takes or returns, or a dense or sparse matrix with 1 for yes, -1 for
        no, and 0 or NaN for unanswered.
    clusters : int, optional
        The number of parts, from 1 to 100. By default it is the number of groups that are found;
        for a continuum, the most segments that replicate; and 1 if the people do not differ.
    lam : float or "auto", default "auto"
        The weight of the nuclear norm. "auto" sets it at the level of the noise.
    method : {"auto", "metric", "pairs"}, default "auto"
        "metric" is metric clustering of the answer matrix. "pairs" is the pair model, which takes
        only triplets, and does not need people to share questions. "auto" goes by how many people
        answered the typical triplet. Comparisons take only "auto".
    backend : str, default "auto"
        The solver of the final, certified program, as in `Model.solve`: "auto", "admm" for our own
        engines alone, or a CVXPY solver such as "scs". The searches before it always use "auto".
    tol : float, default 1e-4
        The relative gap between the objective and its lower bound that is to be certified.
    seed : int, default 0
        Seeds the choice of held-out answers, k-means, and the splits of the people into halves.
    progress : callable, optional
        Called with a short message as each step begins.
    **reading
        Keywords of `read_study` for a source that is a file or a table: ``columns``, ``values``,
        ``zero``, ``where``, ``encoding``, ``labels`` and ``per_user``.

    Returns
    -------
    Clustering
        The verdict, a table of the people, each part's answer key, and the evidence.

    Raises
    ------
    InputError
        If the source cannot be read, under two people answered, or a setting is out of range.
    TooLargeError
        If the study would not fit in memory.
    UnsupportedError
        If the backend cannot take the program.

    Warns
    -----
    ConvergenceWarning
        If a solve ends without a passing certificate.

    Examples
    --------
    >>> import cvxclust as cc
    >>> planted = cc.simulate.planted_matrix(60, 40, groups=[40, 20], mismatch=0.5, rate=0.9)
    >>> result = cc.cluster(planted.answers)
    >>> result.headline
    '2 groups, of 40 and 20 people.'
    >>> result.labels[[0, -1]].tolist()
    [0, 1]
    """
    report = progress or (lambda message: None)
    Settings(tol)
    study = study_in(source, **reading)
    votes, side = as_votes(study)
    _check(votes, clusters, seed)
    given_lam: Any = None if is_auto(lam) else lam
    kinds, reason = kinds_to_try(study, votes, method)

    attempts: list[_Attempt] = []
    for kind in kinds:
        responses = Features.of(votes, kind).responses(votes, side)
        require_room(responses, clusters)
        # Two methods are compared on the same answers.
        screened = attempts[0].screened.on(responses) if attempts else Screened.of(responses)
        attempts.append(_attempt(screened, clusters, given_lam, backend, seed, report))
    attempt, reason = (
        (attempts[0], reason) if len(kinds) == 1 else _better(*attempts, design=reason)
    )
    screened, program, candidates, validation, verdict = attempt
    del attempts

    count = min(clusters or verdict.clusters, candidates.people)
    report("Fitting the baselines")
    leads = validation.untuned_leads(count)
    table = _accuracy_table(validation, leads, count, seed)
    blend = validation.blend(count)

    report("Grouping")
    weight = program.lam_for(count) if given_lam is None else given_lam
    first = program.solve(weight)
    chart = program.map(first, count)
    groups = verdict.groups if count == verdict.clusters else None
    placed, keys, profiles, ordinary, mixture = group(
        screened, chart, candidates, count, groups.mixture if groups else None
    )
    stability = UNMEASURED
    if len(keys) > 1:
        stability = candidates.kept_by_halves(groups) if groups else candidates.stability(count)
    doubts = list(cautions.about_borderline(verdict, stability))
    candidates.forget()
    places, loadings = _map_everybody(screened, candidates, placed)

    model = program.final_model(weight, placed.outliers)
    warm = first if type(model) is type(first.model) else None
    del first
    solution = model.solve(
        backend,
        tol=tol,
        warm_start=warm,
        callback=lambda step: report(f"Solving, iteration {step.iteration}"),
    )

    features = screened.whole.features
    people = placed.table(votes.people, screened.whole.counts)
    people[AXES] = places
    return Clustering(
        study=study,
        votes=votes,
        structure=verdict.structure,
        natural_clusters=verdict.clusters,
        borderline=bool(doubts),
        people=people,
        memberships=pd.DataFrame(placed.memberships, votes.people.rename("person")).add_prefix(
            "cluster_"
        ),
        keys=pd.DataFrame(keys.T, _question_index(votes)).add_prefix("cluster_"),
        axes=pd.DataFrame(loadings, features.index(), AXES),
        method=METHODS[features.kind],
        reason=reason,
        clusters_given=clusters,
        lam_table=validation.lam_table(program.noise, blend.multiple),
        clusters_table=_clusters_table(attempt, count, stability.value),
        accuracy=table,
        held_out=len(leads),
        stability=stability.value,
        notes=(
            *cautions.about_data(screened.kept, leads),
            *cautions.about_parts(verdict, len(keys), clusters, stability.value),
            *doubts,
            *cautions.about_sides(verdict, mixture),
            *cautions.about_lam(given_lam, program.noise),
        ),
        seed=seed,
        solution=solution,
        fit=Fit(features, profiles, ordinary),
        predictor=Predictor(
            program, blend.multiple * program.noise, mixture, blend.weights, placed.originals, seed
        ),
    )


def _attempt(
    screened: Screened,
    clusters: int | None,
    lam: float | None,
    backend: str,
    seed: int,
    report: Report,
) -> _Attempt:
    program = relaxation_of(profile_fitter(screened.kept))
    # Refuse now what the final solve would refuse after the searches.
    (program.model if lam is None else program.model.with_lam(lam)).require_backend(backend)
    report("Holding out answers")
    multiples = list(program.multiples) if lam is None else [lam / program.noise]
    validation = Validation(screened.kept, multiples, seed, report)
    candidates = Candidates(program.fitter, seed)
    verdict = find_structure(candidates, validation.evidence, clusters, report)
    # Where the paper's model fits, the keys leave a lower lambda nothing but noise to find.
    if program.is_large or candidates.parts(verdict.clusters).refined.estimate.follows_keys:
        del validation.multiples[1:]
    return _Attempt(screened, program, candidates, validation, verdict)


def _map_everybody(screened: Screened, candidates: Candidates, placed: Members) -> Axes:
    """The ordinary members fix the axes. Everybody with answers is then placed by their own."""
    departures = candidates.departures
    if screened.kept is not screened.whole:
        departures = Departures(candidates.fitter, screened.whole)
    inliers = (without(placed.labels, placed.outliers) >= 0) & (screened.kept.counts > 0)
    axes = main_axes(departures, inliers)
    axes.places[screened.whole.counts == 0] = np.nan
    return axes


def _check(votes: Votes, clusters: object, seed: int) -> None:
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


def _better(metric: _Attempt, pairs: _Attempt, *, design: str) -> tuple[_Attempt, str]:
    """The paper's program, unless the pair model is right more often by 2 standard errors."""
    # The detail is the same for both, and would hide the difference.
    by_metric, by_pairs = (
        one.validation.untuned_leads(one.verdict.clusters, scores=3) for one in (metric, pairs)
    )
    ours, theirs = f"{accuracy(by_metric):.3f}", f"{accuracy(by_pairs):.3f}"
    if metric.validation.advantage(by_pairs, by_metric) >= 2:
        verdict = f"it predicts held-out answers better ({theirs} against {ours})"
        return pairs, f"The pair model: {design}, and {verdict}."
    verdict = f"the pair model predicts held-out answers no better ({theirs} against {ours})"
    return metric, f"Metric clustering: {design}, and {verdict}."


def _accuracy_table(validation: Validation, ours: Array, count: int, seed: int) -> pd.DataFrame:
    splits = [(split.kept, split.held) for split in validation.splits]
    leads = {
        "cvxclust": ours,
        "convex part": validation.untuned_leads(count, scores=2),
        "majority": np.concatenate([baselines.majority_leads(*split) for split in splits]),
        "latent class": baselines.latent_class_leads(splits, seed),
    }
    if not splits[0][0].features.are_questions:
        leads["one shared model"] = validation.consensus
    scores = pd.Series({name: accuracy(lead) for name, lead in leads.items()})
    trials = max(np.count_nonzero(np.bincount(validation.trial)), 1)
    columns = {
        "accuracy": scores,
        "standard_error": np.sqrt(scores * (1 - scores) / trials),
        "log_loss": [mean_log_loss(lead) for lead in leads.values()],
    }
    return pd.DataFrame(columns).rename_axis("predictor")


def _clusters_table(attempt: _Attempt, chosen: int, stability: float) -> pd.DataFrame:
    validation = attempt.validation
    measured = {count: one.value for count, one in attempt.candidates.measured.items()}
    measured[chosen] = stability
    weighed = {*validation.weighed, 1, chosen}
    rows = [
        (
            count,
            accuracy(validation.parts(count)),
            validation.evidence(count).value if count in weighed else np.nan,
            measured.get(count, np.nan),
            count == chosen,
        )
        for count in sorted({*weighed, *measured})
    ]
    return pd.DataFrame(rows, columns=["clusters", "accuracy", "evidence", "stability", "chosen"])


def _question_index(votes: Votes) -> pd.Index:
    return votes.questions if votes.questions.nlevels > 1 else votes.questions.rename("question")
