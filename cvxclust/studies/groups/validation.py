"""Answers that are held out, to weigh the evidence for parts, and to choose how to predict.

Parts are judged by accuracy, which rises only if their answer keys differ: a more careless half is
no group. The lambda for predictions is judged by the log loss.
"""

from __future__ import annotations

from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.holdout import deal
from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import accuracy, advantage, mean_log_loss
from cvxclust.model.search import Fold, Step, search_lam
from cvxclust.model.solution import Solution
from cvxclust.studies.groups.candidates import Candidates
from cvxclust.studies.groups.evidence import Evidence
from cvxclust.studies.groups.mixture import MAX_BACKWARDS
from cvxclust.studies.groups.prediction import blend_weights, fit_detail
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.relaxations import Relaxation, convex_scores, relaxation_of
from cvxclust.studies.groups.responses import Responses
from cvxclust.studies.groups.structure import Report

FOLDS = 5
# Predictions are tuned and scored on the first folds, until this many answers have been predicted,
ENOUGH_HELD_OUT = 10_000
ENOUGH_ENTRIES = 2_000_000  # or the folds' matrices have this many entries.
EVIDENCE = 3.0  # Standard errors by which a predictor must be right more often than a coin,
DIFFERENCE = 3.25  # and parts more often than one key. Several numbers of parts are tried.
DEALS = 5  # The most times that the answers are dealt into folds,
DEALING = 0.75  # and how far the mean over so many may still be off.
GAIN = 0.005  # The share of the log loss that a smaller lambda must save.

ALL = slice(None)


def hold_out(responses: Responses, seed: int) -> list[Array]:
    """A mask of held-out responses for each fold. No trial is parted."""
    part = deal(responses.person, [responses.trial], FOLDS, seed)
    masks = [part == number for number in np.unique(part)]
    return masks if len(masks) > 1 else [np.zeros(len(part), bool)]


class Split:
    """Fits to the kept answers, and their leads on the others: positive where a score is right."""

    def __init__(self, data: Responses, held: Array, seed: int) -> None:
        self.kept, self.held, self.seed = data.select(~held), data.select(held), seed
        self.candidates = Candidates(profile_fitter(self.kept), seed)
        self.design = self.held.design[self.held.question]
        self._leads: dict[int, Array] = {}

    @cached_property
    def program(self) -> Relaxation:
        return relaxation_of(self.candidates.fitter)

    def consensus(self) -> Array:
        return self.held.answer * (self.design @ self.candidates.fitter.consensus)

    def convex(self, solution: Solution) -> Array:
        return self.held.answer * convex_scores(solution, self.held.person, self.design)

    def parts(self, count: int) -> Array:
        if count not in self._leads:
            people = self.candidates.people
            mixture = self.candidates.parts(min(count, people)).refined
            self.candidates.forget()
            if count == 1 and mixture.posterior.backwards.sum() > MAX_BACKWARDS * people:
                return self.consensus()  # So many who answer backwards are a second part.
            margins = self.design @ mixture.profiles().scores
            self._leads[count] = self.held.answer * mixture.logits(self.held.person, margins)
        return self._leads[count]

    def detail(self) -> Array:
        asked = (places[self.held.question] for places in self.held.asked)
        return self.held.answer * fit_detail(self.kept, self.seed).logits(self.held.person, *asked)


class Blend(NamedTuple):
    multiple: float  # Lambda, over the level of the noise.
    weights: Array  # Of the consensus, the optimum, the parts and the detail.


class Validation:
    """Leads on held-out answers. ``multiples`` are the lambdas to try."""

    def __init__(self, data: Responses, multiples: list[float], seed: int, report: Report) -> None:
        self.data, self.multiples, self.seed, self.report = data, multiples, seed, report
        self.masks = hold_out(data, seed)
        held = np.cumsum([mask.sum() for mask in self.masks])
        most = -(-ENOUGH_ENTRIES // (data.people * data.design.shape[1]))
        first = self.masks[: min(np.searchsorted(held, ENOUGH_HELD_OUT) + 1, most)]
        self.splits = [Split(data, mask, seed) for mask in first]
        self.consensus = np.concatenate([split.consensus() for split in self.splits])
        self.trial = np.concatenate([split.held.trial for split in self.splits])
        self.weighed: dict[int, Evidence] = {}

    def parts(self, count: int) -> Array:
        return np.concatenate([split.parts(count) for split in self.splits])

    def evidence(self, count: int) -> Evidence:
        """The standard errors by which that many parts are right more often than one, and a coin.

        Which answers fall in which fold moves this by about one. So while it is near the mark, the
        answers are dealt again, and the mean is taken.
        """
        if count == 1:
            return Evidence(0.0, DIFFERENCE, DEALING)
        if count not in self.weighed:
            found = [self._lead_of_parts(count, self.masks, self.splits)]
            while (
                len(found) < DEALS
                and abs(np.mean(found) - DIFFERENCE) < DEALING + 1.5 / len(found) ** 0.5
            ):
                masks = hold_out(self.data, self.seed + 1000 * len(found))
                found.append(self._lead_of_parts(count, masks, []))
            self.weighed[count] = Evidence(float(np.mean(found)), DIFFERENCE, DEALING)
        return self.weighed[count]

    def _lead_of_parts(self, count: int, masks: list[Array], made: list[Split]) -> float:
        """Over every fold, unless the first few put it beyond doubt. Those in ``made`` exist."""
        rest = (Split(self.data, mask, self.seed) for mask in masks[len(made) :])
        columns = []
        for split in chain(made, rest):
            columns.append((split.parts(count), split.parts(1), split.held.trial))
            parts, one, trial = map(np.concatenate, zip(*columns, strict=True))
            # On noise, one key may do worse than a coin by luck, and is then too easy to beat.
            lead = min(advantage(parts, rival, trial) for rival in (one, np.zeros_like(one)))
            if len(columns) >= len(made) and lead > 2 * DIFFERENCE:
                break
        return lead

    def advantage(self, leads: Array, others: Array) -> float:
        return advantage(leads, others, self.trial)

    @cached_property
    def detail(self) -> Array:
        return np.concatenate([split.detail() for split in self.splits])

    @cached_property
    def path(self) -> list[Step]:
        folds = [Fold(one.program.model, one.program.noise, one.convex) for one in self.splits]
        return search_lam(
            folds,
            self.multiples,
            lambda leads: mean_log_loss(self._with_consensus(leads)),
            tol=self.splits[0].program.search_gap,
            worthwhile=GAIN,
            progress=lambda multiple: self.report(f"Trying lambda at {multiple:.2g} of the noise"),
        ).steps

    def blend(self, count: int, among: Array | slice = ALL, scores: int = 4) -> Blend:
        """The largest lambda that predicts about as well as any, and the weights to go with it."""
        losses = [mean_log_loss(self._with_consensus(step.leads, among)) for step in self.path]
        step = self.path[int(np.argmax(np.array(losses) <= (1 + GAIN / 2) * min(losses)))]
        return Blend(step.lam, blend_weights(self._columns(step.lam, count, scores)[among]))

    def untuned_leads(self, count: int, scores: int = 4) -> Array:
        """The leads of a blend of the first ``scores``, each half by the other half's choices."""
        leads, first = np.empty(len(self.trial)), self.trial % 2 == 0
        for half in (first, ~first):
            multiple, weights = self.blend(count, ~half, scores)
            leads[half] = self._columns(multiple, count, scores)[half] @ weights
        return leads

    def lam_table(self, noise: float, chosen: float) -> pd.DataFrame:
        rows = [
            (
                step.lam * noise,
                step.loss,
                accuracy(self._with_consensus(step.leads)),
                step.lam == chosen,
            )
            for step in self.path
        ]
        return pd.DataFrame(rows, columns=["lam", "log_loss", "accuracy", "chosen"])

    def _with_consensus(self, convex: Array, among: Array | slice = ALL) -> Array:
        leads = np.column_stack([self.consensus, convex])[among]
        return leads @ blend_weights(leads)

    def _columns(self, multiple: float, count: int, scores: int) -> Array:
        convex = next(step.leads for step in self.path if step.lam == multiple)
        columns = [self.consensus, convex, self.parts(count)][:scores]
        return np.column_stack([*columns, self.detail] if scores > 3 else columns)
