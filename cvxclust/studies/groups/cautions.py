"""Plain statements of how far a study's data support its result."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import accuracy, advantage
from cvxclust.studies.groups.contrasts import Contrasts
from cvxclust.studies.groups.mixture import Mixture
from cvxclust.studies.groups.responses import Responses
from cvxclust.studies.groups.stability import REPLICATES, Stability
from cvxclust.studies.groups.structure import MAX_CLUSTERS, Finding, Verdict
from cvxclust.studies.groups.validation import EVIDENCE

FEW_ANSWERS = 6  # To a feature. With fewer, two groups would have under three each.
FEW_HELD_OUT = 200  # With fewer, an accuracy of 60% cannot be told from a coin's.


def about_borderline(verdict: Verdict, stability: Stability) -> Iterator[str]:
    """Each way in which the result could as well have come out otherwise."""
    if verdict.rivals:
        yield (
            "The evidence is too close to call. With other people or another seed, the "
            f"verdict could as well be {', or '.join(map(_in_words, verdict.rivals))}."
        )
    if verdict.structure != "none" and stability.evidence.passes(1) != stability.evidence.passes(
        -1
    ):
        yield (
            f"Whether the parts repeat is too close to call: the halves match to "
            f"{stability.value:.2f}, give or take {max(stability.error, 0.01):.2f}, and the mark "
            f"is {REPLICATES}."
        )


def _in_words(finding: Finding) -> str:
    return {
        "groups": f"{finding.clusters} groups",
        "continuum": f"a continuum in {finding.clusters} segments",
        "none": "no difference at all",
    }[finding.structure]


def about_data(responses: Responses, leads: Array) -> Iterator[str]:
    """``leads`` are our predictions of the held-out answers, positive where right."""
    asked = np.bincount(responses.question, minlength=responses.design.shape[0])
    per_feature = abs(responses.design).T @ asked
    if (typical := np.median(per_feature[per_feature > 0])) < FEW_ANSWERS:
        things = {"pairs": ("pair of objects", "objects"), "items": ("item", "items")}
        thing, fewer = things.get(responses.features.kind, ("question", "questions"))
        yield (
            f"The data support little: the typical {thing} is in only {typical:g} "
            f"answer{'s' * bool(typical != 1)}, so groups could exist and go unseen, and most of "
            f"the groups' answers are guesses. Ask about fewer {fewer}, or collect more."
        )
    if advantage(leads, np.zeros_like(leads)) >= EVIDENCE:
        return
    if len(leads) < FEW_HELD_OUT:
        yield f"Too few answers could be held out ({len(leads)}) to tell a pattern from chance."
    else:
        yield (
            f"Held-out answers are predicted no better than by a coin ({accuracy(leads):.1%} of "
            f"{len(leads):,}), so the data show no pattern, not even a consensus."
        )


def about_lam(given: float | None, noise: float) -> Iterator[str]:
    if given is not None and given > 1.5 * noise:
        yield (
            f"Lambda {given:g} is far above the level of the noise, {noise:.3g}, and may hide "
            "groups. Leave it out to have it chosen."
        )


def about_sides(verdict: Verdict, mixture: Mixture) -> Iterator[str]:
    votes = mixture.fitter.responses.features.kind == "votes"
    if not (votes and verdict.structure == "continuum" and mixture.count > 1):
        return
    contrasts = Contrasts(mixture)
    if not any(contrasts.keys_differ(pair, benefit=1) for pair in contrasts.neighbours):
        yield (
            "The segments differ mainly in how readily they say yes, which may be a habit and no "
            "opinion."
        )


def about_parts(verdict: Verdict, found: int, given: int | None, stability: float) -> Iterator[str]:
    if given is not None and found < given:
        yield f"{given} groups were asked for, but the answers tell only {found} apart."
    if given is None and found == MAX_CLUSTERS:
        yield f"The search ends at {MAX_CLUSTERS} groups. There may be more: set the number."
    if found > 1 and verdict.structure == "none":
        yield (
            f"No evidence of groups: these {found} do not predict held-out answers clearly better "
            "than one group does, so they may be chance."
        )
    elif stability < REPLICATES:
        yield (
            "People do differ, but two halves of the study draw the boundaries differently. "
            "Rely on people's places on the map more than on their labels."
        )
