"""What ``cluster`` returns."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.formulations.outliers.fates import Fate
from cvxclust.model.solution import Solution
from cvxclust.readers import read_queries
from cvxclust.readers.queries import Queries
from cvxclust.studies.descriptions.embeddings import GroupEmbeddings, group_embeddings
from cvxclust.studies.descriptions.metrics import GroupMetrics, group_metrics
from cvxclust.studies.descriptions.separating import separating_questions
from cvxclust.studies.groups.fit import Fit
from cvxclust.studies.groups.members import without
from cvxclust.studies.groups.prediction import Predictor
from cvxclust.studies.groups.sources import AnyStudy
from cvxclust.studies.groups.stability import REPLICATES
from cvxclust.studies.groups.structure import Structure

MOST_LISTED = 8  # Sizes in a headline.


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """A study's groups. ``solution`` is certified; the step from it to groups is nonconvex.

    Attributes:
        study: The responses that were analysed; ``votes`` is the same, as votes on questions.
        structure: "groups", "continuum" or "none": what kind of difference there is.
        natural_clusters: The number of parts that the data choose, even if another was given.
        people: A row a person: person, cluster (from 0, the largest first; -1 without answers),
            confidence, outlier, fate, answers, disagreement, duplicate_of, chance_k, axis_k.
        memberships: People x clusters: the chance of belonging to each. Rows sum to 1.
        keys: Questions x clusters: 1 for yes or the right option, -1 for no or the left one, and
            0 where the group's answers say nothing. Outliers have no part in them.
        axes: By question, item or pair of items: the log odds that one unit on each axis adds.
        method: "metric", "pairs" or "items", and ``reason``, why.
        clusters_given: The number of groups that was asked for, if any.
        lam_table: lam, log_loss, accuracy, chosen, for each lambda tried for predictions.
        clusters_table: clusters, accuracy, evidence (standard errors over one group), stability
            (NaN where it was not needed), chosen.
        accuracy: By predictor, on the same held-out answers: accuracy, standard_error, log_loss.
        held_out: The number of those answers.
        stability: The split-half adjusted Rand index; NaN for one group or very few people.
        notes: Cautions about how far the data support the result.
        fit: What is needed to assign new people.
    """

    yardstick: ClassVar[str] = "the nearest key"  # What ``people`` are said to disagree with.

    study: AnyStudy
    votes: Votes
    structure: Structure
    natural_clusters: int
    borderline: bool
    people: pd.DataFrame
    memberships: pd.DataFrame
    keys: pd.DataFrame
    axes: pd.DataFrame
    method: str
    reason: str
    clusters_given: int | None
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
    def evidence(self) -> bool:
        """Whether the people differ, and the parts describe that."""
        return self.structure != "none" and self.clusters > 1

    @property
    def cut(self) -> bool:
        """Whether the parts are segments that we drew, not the study's own groups."""
        own = self.structure == "groups" and self.clusters == self.natural_clusters
        return self.clusters > 1 and not own

    @property
    def arbitrary(self) -> bool:
        """Whether they are a cut that does not replicate."""
        return self.cut and not self.stability >= REPLICATES

    @property
    def part(self) -> str:
        return "segment" if self.cut else "group"

    @property
    def coordinates(self) -> pd.DataFrame:
        """x and y: each person's place on the two main axes of difference."""
        places = self.people.set_index("person")[list(self.axes.columns)]
        return places.set_axis(["x", "y"], axis=1)

    @property
    def headline(self) -> str:
        """The finding in a sentence or two."""
        return self._finding() + " This verdict is borderline." * self.borderline

    def _finding(self) -> str:
        *most, last = (f"{size:,}" for size in self.sizes)
        sizes = f"of {', '.join(most)} and {last} people"
        if self.clusters > MOST_LISTED:
            sizes = (
                f"of {last} to {most[0]} people" if last != most[0] else f"of {last} people each"
            )
        if self.clusters > 1 and not self.cut:
            return f"{self.clusters} groups, {sizes}."
        found = {
            "groups": f"{self.natural_clusters} groups",
            "continuum": "A continuum: people differ by degrees, with no distinct groups",
            "none": "No evidence of groups",
        }[self.structure]
        if self.clusters == 1:
            if self.structure == "none":
                return f"{found} among the {last} people who answered."
            return f"{found}. All {last} people who answered are taken as one, as asked."
        how = "Cut arbitrarily" if self.arbitrary else "Cut"
        asked = " as asked" if self.clusters_given else ""
        return f"{found}. {how} into {self.clusters} segments{asked}, {sizes}."

    @cached_property
    def orders(self) -> pd.DataFrame | None:
        """For comparisons, each group's items, best first: cluster, rank, item, score (logits)."""
        if not isinstance(self.study, Comparisons):
            return None
        scores = pd.DataFrame(self.fit.profiles.scores, self.fit.features.index())
        table = scores.melt(
            var_name="cluster", value_name="score", ignore_index=False
        ).reset_index()
        table = table.astype({"cluster": int}).sort_values(
            ["cluster", "score"], ascending=[True, False]
        )
        table["rank"] = table.groupby("cluster").cumcount() + 1
        return table[["cluster", "rank", "item", "score"]].reset_index(drop=True)

    @property
    def _described(self) -> Votes | Triplets:
        return self.votes if isinstance(self.study, Comparisons) else self.study

    @cached_property
    def separating_questions(self) -> pd.DataFrame:
        """Up to 1,000 questions, by how much their answer says about a person's group."""
        return separating_questions(self._described, self.labels, 1000)

    @cached_property
    def embeddings(self) -> GroupEmbeddings:
        """Each group's map of the items, for triplets. Nonconvex, so uncertified."""
        return group_embeddings(self._described, self.inlier_labels, seed=self.seed)

    def metrics(self, features: Any, **options: Any) -> GroupMetrics:
        """Each group's metric over the items' features, for triplets: see ``group_metrics``."""
        return group_metrics(self._described, self.inlier_labels, features, **options)

    def predict(self, questions: Any, columns: dict[str, str] | None = None) -> pd.DataFrame:
        """A file or DataFrame in the study's plain layout, with its last column filled in."""
        asked = questions
        if not isinstance(asked, Queries):
            asked = read_queries(questions, self.study, columns)
        places = (asked.question, asked.anchor, asked.left, asked.right)
        return asked.filled(self.logits(asked.person, *(p for p in places if p is not None)))

    def logits(self, person: Array, *asked: Array) -> Array:
        """The log odds of yes, given places in the study's people and questions; or of the right
        option, given places in its people and then its items for (anchor,) left and right.
        """
        return self.predictor.logits(*(np.asarray(p, np.int64) for p in (person, *asked)))

    def assign(self, source: Any) -> pd.DataFrame:
        """The people table for new people, in these groups."""
        return self.fit.assign(source)

    def summary(self) -> dict[str, Any]:
        """The result in plain values, as in summary.json."""
        solution = self.solution
        return {
            "version": 2,
            "headline": self.headline,
            "structure": self.structure,
            "borderline": self.borderline,
            "cut": self.cut,
            "arbitrary": self.arbitrary,
            "people": len(self.people),
            "questions": len(self.keys),
            "responses": len(self.study),
            "clusters": self.clusters,
            "sizes": self.sizes,
            "evidence_of_groups": self.evidence,
            "outliers": int(self.people["outlier"].sum()),
            "one_sided": int((self.people["fate"] == Fate.ONE_SIDED).sum()),
            "duplicates": int((self.people["fate"] == Fate.DUPLICATE).sum()),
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
            "log_loss": self.accuracy["log_loss"].to_dict(),
            "lam_table": self.lam_table.to_dict("records"),
            "clusters_table": self.clusters_table.replace({np.nan: None}).to_dict("records"),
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
        if facts["one_sided"] or facts["duplicates"]:
            habits = "{one_sided:,} always press one side, {duplicates:,} are duplicates"
            rows.insert(2, ("Set aside", habits.format(**facts)))
        rows += [("Note", note) for note in self.notes]
        lines = (
            textwrap.fill(text, 100, initial_indent=f"  {name:<11}", subsequent_indent=" " * 13)
            for name, text in rows
        )
        return "\n".join([self.headline, *lines])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>{self.people.to_html(max_rows=10)}"
