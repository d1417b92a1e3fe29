"""Answers that are held out, to weigh the evidence for parts, and to choose how to predict.

Parts are judged by accuracy, which rises only if their answer keys differ: a more careless half is
no group. The lambda for predictions is judged by the log loss.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.holdout import deal, enough_parts
from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import accuracy, advantage, mean_log_loss
from cvxclust.model.search import Fold, Step, search_lam
from cvxclust.model.solution import Solution
from cvxclust.studies.groups.mixture import MAX_BACKWARDS
from cvxclust.studies.groups.prediction import blend_weights, fit_detail
from cvxclust.studies.groups.relaxations import Relaxation, convex_scores, relaxation_of
from cvxclust.studies.groups.responses import Responses
from cvxclust.studies.groups.structure import Candidates, Report

FOLDS = 5
ENOUGH_HELD_OUT = 10_000  # Further folds are skipped once this many answers have been predicted,
ENOUGH_ENTRIES = 2_000_000  # or the folds' matrices have this many entries.
EVIDENCE = 3.0  # Standard errors by which parts must predict better than one key.
GAIN = 0.005  # The share of the log loss that a smaller lambda must save.

ALL = slice(None)


def hold_out(responses: Responses, seed: int) -> list[Array]:
    """A mask of held-out responses for each fold. No trial is parted."""
    part = deal(responses.person, [responses.trial], FOLDS, seed)
    most = -(-ENOUGH_ENTRIES // (responses.people * responses.design.shape[1]))
    masks = [part == number for number in enough_parts(part, ENOUGH_HELD_OUT, most)]
    return [mask for mask in masks if not mask.all()] or [np.zeros(len(part), bool)]


class Split:
    """A program on the kept answers, and leads on the others: positive where a score is right."""

    def __init__(self, kept: Responses, held: Responses, seed: int) -> None:
        self.kept, self.held, self.seed = kept, held, seed
        self.program: Relaxation = relaxation_of(kept)
        self.candidates = Candidates(self.program.fitter, seed)
        self.design = held.design[held.question]

    def consensus(self) -> Array:
        return self.held.answer * (self.design @ self.program.fitter.consensus)

    def convex(self, solution: Solution) -> Array:
        return self.held.answer * convex_scores(solution, self.held.person, self.design)

    def parts(self, count: int) -> Array:
        mixture = self.candidates.parts(min(count, self.candidates.people)).refined
        self.candidates.forget()
        if (
            count == 1
            and mixture.posterior.backwards.sum() > MAX_BACKWARDS * self.candidates.people
        ):
            return self.consensus()  # So many who answer backwards are a second part.
        margins = self.design @ mixture.profiles().scores
        return self.held.answer * mixture.logits(self.held.person, margins)

    def detail(self) -> Array:
        asked = (places[self.held.question] for places in self.held.asked)
        return self.held.answer * fit_detail(self.kept, self.seed).logits(self.held.person, *asked)


class Blend(NamedTuple):
    multiple: float  # Lambda, over the level of the noise.
    weights: Array  # Of the consensus, the optimum, the parts and the detail.


class Validation:
    """Leads on the held-out answers of every fold. ``multiples`` are the lambdas to try."""

    def __init__(
        self, data: Responses, masks: list[Array], multiples: list[float], seed: int, report: Report
    ) -> None:
        self.multiples, self.report = multiples, report
        self.splits = [Split(data.select(~held), data.select(held), seed) for held in masks]
        self.consensus = np.concatenate([split.consensus() for split in self.splits])
        self.trial = np.concatenate([split.held.trial for split in self.splits])
        self.by_count: dict[int, Array] = {}

    def parts(self, count: int) -> Array:
        if count not in self.by_count:
            self.by_count[count] = np.concatenate([split.parts(count) for split in self.splits])
        return self.by_count[count]

    def evidence(self, count: int) -> float:
        """The standard errors by which that many parts are right more often than one."""
        return self.advantage(self.parts(count), self.parts(1))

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
