"""What ``cluster`` returns."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Triplets, Votes
from cvxclust.model.solution import Solution
from cvxclust.readers import read_queries
from cvxclust.readers.queries import Queries
from cvxclust.studies.descriptions.embeddings import GroupEmbeddings, group_embeddings
from cvxclust.studies.descriptions.metrics import GroupMetrics, group_metrics
from cvxclust.studies.descriptions.separating import separating_questions
from cvxclust.studies.groups.fit import Fit
from cvxclust.studies.groups.members import without
from cvxclust.studies.groups.prediction import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """A study's groups. ``solution`` is certified; the step from it to groups is nonconvex.

    Attributes:
        study: The responses that were analysed.
        people: A row a person: person, cluster (from 0, the largest first; -1 without answers),
            confidence, outlier, fate, answers, disagreement.
        keys: Questions x clusters: 1 for yes or the right option, -1 for no or the left one, and
            0 where the group's answers say nothing. Outliers have no part in them.
        coordinates: x and y of each person on the map that the groups were drawn on.
        method: "metric" or "pairs", and ``reason``, why.
        clusters_given: The number of groups that was asked for, if any.
        evidence: Whether groups predict held-out answers better than one group does.
        lam_table: lam, log_loss, accuracy, chosen, for each lambda tried on held-out answers.
        clusters_table: clusters, accuracy, evidence (standard errors over one group), chosen.
        accuracy: By predictor, its accuracy on the same held-out answers, and standard_error.
        held_out: The number of those answers.
        stability: The split-half adjusted Rand index; NaN for one group or very few people.
        notes: Cautions about how far the data support the result.
        fit: What is needed to assign new people.
    """

    study: Votes | Triplets
    people: pd.DataFrame
    keys: pd.DataFrame
    coordinates: pd.DataFrame
    method: str
    reason: str
    clusters_given: int | None
    evidence: bool
    lam_table: pd.DataFrame
    clusters_table: pd.DataFrame
    accuracy: pd.DataFrame
    held_out: int
    stability: float
    notes: tuple[str, ...]
    seed: int
    solution: Solution
    fit: Fit
    predictor: Predictor

    @property
    def labels(self) -> Array:
        return self.people["cluster"].to_numpy()

    @property
    def inlier_labels(self) -> Array:
        """``labels``, with -1 for outliers too. A group of nothing but outliers keeps them."""
        return without(self.labels, self.people["outlier"].to_numpy())

    @property
    def clusters(self) -> int:
        return len(self.keys.columns)

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.labels[self.labels >= 0]).tolist()

    @property
    def lam(self) -> float:
        return self.solution.model.lam

    @property
    def headline(self) -> str:
        if self.clusters == 1:
            found = "One group, as asked" if self.clusters_given == 1 else "No evidence of groups"
            return f"{found}: one answer key for all {self.sizes[0]:,} people who answered."
        *most, last = (f"{size:,}" for size in self.sizes)
        return f"{self.clusters} groups, of {', '.join(most)} and {last} people."

    @cached_property
    def separating_questions(self) -> pd.DataFrame:
        """Up to 1,000 questions, by how much their answer says about a person's group."""
        return separating_questions(self.study, self.inlier_labels, 1000)

    @cached_property
    def embeddings(self) -> GroupEmbeddings:
        """Each group's map of the items, for triplets. Nonconvex, so uncertified."""
        return group_embeddings(self.study, self.inlier_labels, seed=self.seed)

    def metrics(self, features: Any, **options: Any) -> GroupMetrics:
        """Each group's metric over the items' features, for triplets: see ``group_metrics``."""
        return group_metrics(self.study, self.inlier_labels, features, **options)

    def predict(self, questions: Any, columns: dict[str, str] | None = None) -> pd.DataFrame:
        """A file or DataFrame in the study's plain layout, with its last column filled in."""
        asked = questions
        if not isinstance(asked, Queries):
            asked = read_queries(questions, self.study, columns)
        places = (asked.question, asked.anchor, asked.left, asked.right)
        return asked.filled(self.logits(asked.person, *(p for p in places if p is not None)))

    def logits(self, person: Array, *asked: Array) -> Array:
        """The log odds of yes, given places in the study's people and questions; or of the right
        option, given places in its people and then its items for anchor, left and right.
        """
        return self.predictor.logits(*(np.asarray(p, np.int64) for p in (person, *asked)))

    def assign(self, source: Any) -> pd.DataFrame:
        """The people table for new people, in these groups."""
        return self.fit.assign(source)

    def summary(self) -> dict[str, Any]:
        """The result in plain values, as in summary.json."""
        solution = self.solution
        return {
            "version": 1,
            "headline": self.headline,
            "people": len(self.people),
            "questions": len(self.keys),
            "responses": len(self.study),
            "clusters": self.clusters,
            "sizes": self.sizes,
            "evidence_of_groups": self.evidence,
            "outliers": int(self.people["outlier"].sum()),
            "unassigned": int((self.labels < 0).sum()),
            "stability": self.stability,
            "method": self.method,
            "reason": self.reason,
            "notes": list(self.notes),
            "lam": self.lam,
            "backend": solution.backend,
            "status": str(solution.status),
            "objective": solution.objective,
            "lower_bound": solution.lower_bound,
            "gap": solution.gap,
            "tol": solution.tol,
            "seed": self.seed,
            "held_out": self.held_out,
            "accuracy": self.accuracy["accuracy"].to_dict(),
            "lam_table": self.lam_table.to_dict("records"),
            "clusters_table": self.clusters_table.to_dict("records"),
        }

    def __repr__(self) -> str:
        facts, solution = self.summary(), self.solution
        scores = ", ".join(f"{name} {value:.3f}" for name, value in facts["accuracy"].items())
        rows = [
            ("Study", "{people:,} people, {questions:,} questions, {responses:,} answers"),
            ("People", "{outliers:,} outliers, {unassigned:,} unassigned"),
        ]
        rows = [(name, text.format(**facts)) for name, text in rows]
        rows += [
            ("Method", self.reason),
            ("Solve", f"{solution.status}, gap {solution.gap:.1e}, lambda {self.lam:.4g}"),
            ("Accuracy", f"{scores} (on {self.held_out:,} held-out answers)"),
        ]
        if np.isfinite(self.stability):
            rows.append(("Stability", f"{self.stability:.2f} (split-half adjusted Rand index)"))
        rows += [("Note", note) for note in self.notes]
        lines = (
            textwrap.fill(text, 100, initial_indent=f"  {name:<11}", subsequent_indent=" " * 13)
            for name, text in rows
        )
        return "\n".join([self.headline, *lines])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>{self.people.to_html(max_rows=10)}"
