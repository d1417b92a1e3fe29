"""What ``cluster`` returns."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.base.plurals import counted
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
    """What `cluster` found in a study.

    A *part* is a group if the people form groups, and otherwise a segment that was cut from them.
    Parts are numbered from 0, the largest first. ``solution`` is certified, but the step from it to
    the parts is nonconvex.

    Attributes
    ----------
    study : Votes, Triplets or Comparisons
        The responses that were analysed.
    votes : Votes
        The same responses as votes on questions. A triplet or a pair of items is then a question,
        and its right option is a yes.
    structure : {"groups", "continuum", "none"}
        Whether the people form distinct groups, differ by degrees, or do not differ.
    natural_clusters : int
        The number of parts that the data choose, even if another was asked for.
    borderline : bool
        Whether some evidence is within its own error of a threshold, so that other people or
        another seed could give another verdict. ``notes`` then says which.
    people : DataFrame
        A row for each person, with the columns of people.csv: ``person``, ``cluster`` (-1 without
        answers), ``confidence``, ``outlier``, ``fate``, ``answers``, ``disagreement``,
        ``duplicate_of``, ``chance_k`` for each part k, ``axis_1`` and ``axis_2``.
    memberships : DataFrame of shape (people, parts)
        The probability that each person belongs to each part. Each row sums to 1.
    keys : DataFrame of shape (questions, parts)
        Each part's answers: 1 for yes or the right option, -1 for no or the left one, and 0 where
        its members' answers say nothing. Outliers have no say in them.
    axes : DataFrame
        A row for each question, item or pair of items, with the log odds that one unit on each of
        the two axes adds to it.
    method : {"metric", "pairs", "items"}
        The convex program: metric clustering, the pair model, or the one-bit program.
    reason : str
        Why that method was used.
    clusters_given : int or None
        The number of parts that was asked for.
    lam_table : DataFrame
        A row for each lambda that was tried for predictions: ``lam``, ``log_loss``, ``accuracy``
        and ``chosen``.
    clusters_table : DataFrame
        A row for each number of parts that was tested: ``clusters``, the held-out ``accuracy``,
        ``evidence`` (the standard errors by which that beats one part), ``stability`` and
        ``chosen``. A figure that the verdict did not need is NaN.
    accuracy : DataFrame
        A row for our predictor and for each baseline, with its ``accuracy``, ``standard_error``
        and ``log_loss`` on the same held-out answers.
    held_out : int
        The number of those answers.
    stability : float
        How well two random halves of the people agree on the parts, as an adjusted Rand index:
        1 is full agreement and 0 is chance. It is NaN for one part, or for very few people.
    notes : tuple of str
        Cautions about how far the data support the result.
    seed : int
        The seed that was used.
    solution : Solution
        The solution of the convex program, with its certificate.
    fit : Fit
        What is needed to assign new people. It holds nobody's id.
    predictor : Predictor
        What `predict` and `logits` use.

    Examples
    --------
    >>> import cvxclust as cc
    >>> planted = cc.simulate.planted_matrix(60, 40, groups=[40, 20], mismatch=0.5, rate=0.9)
    >>> result = cc.cluster(planted.answers)
    >>> result.structure, result.borderline, result.sizes
    ('groups', False, [40, 20])
    >>> result.keys.shape
    (40, 2)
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
        """Each person's likeliest part, or -1 without answers. The shape is (people,)."""
        return self.people["cluster"].to_numpy()

    @property
    def inlier_labels(self) -> Array:
        """``labels``, with -1 for outliers too. A group of nothing but outliers keeps them."""
        return without(self.labels, self.people["outlier"].to_numpy())

    @property
    def clusters(self) -> int:
        """The number of parts."""
        return len(self.keys.columns)

    @property
    def sizes(self) -> list[int]:
        """The number of people in each part, outliers included."""
        return np.bincount(self.labels[self.labels >= 0]).tolist()

    @property
    def lam(self) -> float:
        """The weight of the nuclear norm in the certified solve."""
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
        """Whether the parts are a `cut` that two halves of the people do not agree on."""
        return self.cut and not self.stability >= REPLICATES

    @property
    def part(self) -> str:
        """What to call a part: "group", or "segment" if the parts are a `cut`."""
        return "segment" if self.cut else "group"

    @property
    def coordinates(self) -> pd.DataFrame:
        """A row for each person, with their place x, y on the two main axes of difference."""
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
        """Each part's order of the items, if the study is of comparisons, and otherwise None.

        The columns are ``cluster``, ``rank`` (from 1, the best), ``item`` and ``score``. The
        difference between two scores is the log odds that one item is preferred to the other.
        """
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

    def metrics(self, features: pd.DataFrame | ArrayLike, **options: Any) -> GroupMetrics:
        """Learn each part's metric over the items' features, from its members' triplets.

        Parameters
        ----------
        features : DataFrame or array of shape (items, features)
            A DataFrame indexed by item, or an array in the order of ``study.items``.
        **options
            ``ridge``, ``backend``, ``tol`` and ``max_iter``, as in `group_metrics`.

        Returns
        -------
        GroupMetrics
            A mapping from each part to its metric.

        Raises
        ------
        InputError
            If the study is not of triplets, or an item has no features.

        Examples
        --------
        >>> import cvxclust as cc
        >>> study = cc.simulate.triplet_study(40, 8, per_person=60, mismatch=0.45, dimensions=3)
        >>> cc.cluster(study.triplets, 2).metrics(study.features)[0].matrix.shape
        (3, 3)
        """
        return group_metrics(self._described, self.inlier_labels, features, **options)

    def predict(self, questions: Any, columns: dict[str, str] | None = None) -> pd.DataFrame:
        """Predict what people of the study would answer.

        Parameters
        ----------
        questions : path, DataFrame or Queries
            A row for each prediction, under the headers ``person, question`` for votes,
            ``person, anchor, left, right`` for triplets, or ``user, left, right`` for comparisons.
        columns : dict, optional
            A map from these roles to other headers, such as ``{"person": "Code"}``.

        Returns
        -------
        DataFrame
            The same table as text, with the column ``answer`` ("1" or "-1"), ``choice`` or
            ``winner`` filled in.

        Raises
        ------
        InputError
            If a column is missing, or an id is not in the study.

        Examples
        --------
        >>> import pandas as pd
        >>> import cvxclust as cc
        >>> planted = cc.simulate.planted_matrix(60, 40, mismatch=0.5, rate=0.9)
        >>> result = cc.cluster(planted.votes())
        >>> asked = pd.DataFrame({"person": ["p01"], "question": ["q07"]})
        >>> bool(int(result.predict(asked)["answer"][0]) == planted.truth[0, 6])
        True
        """
        asked = questions
        if not isinstance(asked, Queries):
            asked = read_queries(questions, self.study, columns)
        places = (asked.question, asked.anchor, asked.left, asked.right)
        return asked.filled(self.logits(asked.person, *(p for p in places if p is not None)))

    def logits(self, person: Array, *asked: Array) -> Array:
        """Return the log odds of a yes, or of the right option, for questions given by position.

        Parameters
        ----------
        person : int array of shape (n,)
            Positions in the study's people.
        *asked : int arrays of shape (n,)
            For votes, positions in the study's questions. For triplets, the positions of the
            anchor, the left and the right option in its items. For comparisons, the last two.

        Returns
        -------
        array of shape (n,)
            The log odds, which are 0 where the study says nothing.

        Examples
        --------
        >>> import cvxclust as cc
        >>> planted = cc.simulate.planted_matrix(60, 40, mismatch=0.5, rate=0.9)
        >>> odds = cc.cluster(planted.answers).logits([0, 0], [3, 4])
        >>> bool((odds * planted.truth[0, 3:5] > 0).all())
        True
        """
        return self.predictor.logits(*(np.asarray(p, np.int64) for p in (person, *asked)))

    def assign(self, source: Any) -> pd.DataFrame:
        """Place the people of another study in these parts.

        Parameters
        ----------
        source : path, DataFrame, Reading or array
            Their answers, as `cvxclust.assign` takes them.

        Returns
        -------
        DataFrame
            A row for each person, as `cvxclust.assign` gives it.
        """
        return self.fit.assign(source)

    def summary(self) -> dict[str, Any]:
        """Return the findings and figures as plain values, as in summary.json. It has no ids."""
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
            ("People", counted(facts["outliers"], "outlier") + ", {unassigned:,} unassigned"),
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
