"""Maps of the people, on which EM finds its starts, and each person's place on the main axes."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.base.linalg.logistic import logistic
from cvxclust.studies.groups.kmeans import by_size, kmeans, ward
from cvxclust.studies.groups.mixture import MAX_ROUNDS, Mixture, from_labels, refine
from cvxclust.studies.groups.profiles import ProfileFitter
from cvxclust.studies.groups.responses import Responses

FEW_GROUPS = 5  # With more, k-means often puts two groups in one, and Ward's merging does not.
TRIAL_ROUNDS = 6  # Of EM, before the best start is taken on alone.
MANY_QUESTIONS = 300_000  # With more, a round is slow, and fewer are run.
WIDE, FEW_EACH = 4, 20  # Features a person and answers a feature, for a wide and thin study.
DIMENSIONS = (5, 12, 40)
AXES, AXIS_SWEEPS = 2, 6


class Departures:
    """People x features: how each departs from the consensus, and how much their answers say.

    They are the slope and the curvature of a person's log-likelihood there. Both are sparse.
    ``responses`` may hold more people than the consensus was fitted to.
    """

    def __init__(self, fitter: ProfileFitter, responses: Responses | None = None) -> None:
        self.fitter = fitter
        self.responses = data = fitter.responses if responses is None else responses
        self._maps: dict[int, PeopleMap] = {}
        self._chance = logistic(data.design @ fitter.consensus)
        yes, no = (
            sparse.diags_array(rest) @ data.design for rest in (1 - self._chance, -self._chance)
        )
        self.slopes = data.total(yes, no)

    @cached_property
    def curvatures(self) -> sparse.csr_array:
        """Every answer gets the mean curvature.

        With each question's own, a lone no on a nearly unanimous vote would move a person further
        than several party votes, and a party's radicals would stretch the map until it had no gap.
        """
        data = self.responses
        spread = float((self._chance * (1 - self._chance))[data.question].mean()) * abs(data.design)
        return data.total(spread, spread)

    def points(self, dimensions: int) -> Array:
        """The slopes' leading factors. People who answered much do not make them alone."""
        worth = self.responses.worth
        scale = ((worth + worth.mean() + 1e-9) ** -0.5).astype(np.float32)
        scaled = sparse.diags_array(scale) @ self.slopes
        people, features = scaled.shape
        if (
            features > WIDE * people
            and people > 10 * dimensions
            and scaled.nnz < FEW_EACH * features
        ):
            points = _shared_points(scaled, dimensions)
        else:
            points = leading_points(scaled, dimensions, steps=8)
        return points / (scale * np.sqrt(np.maximum(worth, 1)))[:, None]

    def map(self, count: int) -> PeopleMap:
        """A map with room for that many parts."""
        dimensions = next((size for size in DIMENSIONS if size >= count), count)
        if dimensions not in self._maps:
            self._maps[dimensions] = PeopleMap(self.fitter, self.points(dimensions))
        return self._maps[dimensions]


def _shared_points(matrix: sparse.csr_array, dimensions: int) -> Array:
    """From the products of different rows. In a wide matrix, a row with itself swamps them."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    own, across = (matrix * matrix).sum(1), matrix.T.tocsr()
    shift = np.float32(own.mean() + 1e-6)  # It makes the tolerance relative to the rows' size.
    products = LinearOperator(
        (len(own),) * 2, lambda x: matrix @ (across @ x) + (shift - own) * x, dtype=np.float32
    )
    start = np.random.default_rng(0).standard_normal(len(own), np.float32)
    values, vectors = eigsh(products, dimensions, which="LA", v0=start, tol=1e-2)
    return (vectors * np.sqrt(np.maximum(values - shift, 0)))[:, ::-1].astype(float)


def leading_points(matrix: Any, dimensions: int, steps: int = 4) -> Array:
    """The rows of a dense or sparse matrix, along its leading singular vectors."""
    small = 3 * dimensions >= min(matrix.shape)
    if sparse.issparse(matrix) and (small or 5 * matrix.nnz > np.prod(matrix.shape)):
        matrix = matrix.toarray()
    if not (matrix.count_nonzero() if sparse.issparse(matrix) else matrix.any()):
        return np.zeros((matrix.shape[0], 1))
    left, values, _ = leading_factors(matrix, dimensions, steps)
    return (left * values).astype(float)


class PeopleMap:
    def __init__(self, fitter: ProfileFitter, points: Array) -> None:
        self.fitter, self.points = fitter, points
        self._active = fitter.responses.counts > 0

    @cached_property
    def _beside_consensus(self) -> Array:
        """The map without the direction in which the careless differ from the careful."""
        data = self.fitter.responses
        lean = np.tanh(data.design @ self.fitter.consensus / 2)[:, None]
        care = data.total(lean * (1 - lean), -lean * (1 + lean)) / np.sqrt(data.worth + 1)[:, None]
        along = self.points.T @ care
        along /= max(float(np.linalg.norm(along)), 1e-30)
        return leading_points(self.points - self.points @ along @ along.T, self.points.shape[1])

    def starts(self, count: int, seed: int, views: int) -> list[Array]:
        """Labels from the map, and from it beside the consensus. -1 is a person with no answers."""
        if count == 1:
            return [self._active - 1]
        weights, found = np.sqrt(self.fitter.responses.worth[self._active]), []
        for view in range(views if count <= FEW_GROUPS else 1):
            points = self._beside_consensus if view else self.points
            labels, rows = np.full(len(points), -1), points[self._active, :count]
            few = count <= FEW_GROUPS
            labels[self._active] = (
                kmeans(rows, count, weights, seed) if few else ward(rows, count, weights)
            )
            found.append(by_size(labels))
        return found


class Parts(NamedTuple):
    """Two ways to part the people."""

    cut: Mixture  # By k-means on the first map.
    refined: Mixture  # By EM, from the best start on any.
    views: int = 1  # 2 if it took a start beside the consensus to find that.

    @property
    def usual(self) -> Mixture:
        return self.refined if self.refined.is_whole else self.cut


def part(
    maps: list[PeopleMap], count: int, seed: int, rounds: int = MAX_ROUNDS, views: int = 2
) -> Parts:
    """Each start gets a few rounds of EM, and the likeliest gets the rest."""
    starts: list[Array] = []
    if maps[0].fitter.responses.questions > MANY_QUESTIONS:
        rounds, views = rounds * 2 // 3, 1
    for labels in (labels for one in maps for labels in one.starts(count, seed, views)):
        if not any(np.mean(labels == other) > 0.95 for other in starts):
            starts.append(labels)
    cuts = [from_labels(maps[0].fitter, labels) for labels in starts]
    if len(cuts) == 1:
        return Parts(cuts[0], refine(cuts[0], rounds))
    tried = [refine(cut, TRIAL_ROUNDS) for cut in cuts]
    best = max(tried, key=lambda one: (one.is_whole, one.count, one.likelihood))
    if best.is_whole <= tried[0].is_whole and best.count <= tried[0].count:
        # On a continuum the starts end about as likely, and the first replicates best.
        lead = best.posterior.likelihood - tried[0].posterior.likelihood
        best = best if lead.sum() > 2 * np.linalg.norm(lead) else tried[0]
    return Parts(cuts[0], refine(best, rounds - TRIAL_ROUNDS), 1 + (best is not tried[0]))


class Axes(NamedTuple):
    places: Array  # People x axes. The first has the standard deviation 1.
    loadings: Array  # Features x axes: logits for each unit of a place.


def main_axes(departures: Departures, counted: Array) -> Axes:
    """``min -<slopes, U V'> + <curvatures, (U V')^2> / 2 + (|U|^2 + |V|^2) / 2``, by turns.

    Somebody with few answers is drawn to the centre. Only the people in the mask ``counted`` have
    a say in the axes.
    """
    slopes, curvatures, mask = departures.slopes, departures.curvatures, counted[:, None]
    points = departures.map(AXES).points[:, :AXES]
    places = np.pad(points, ((0, 0), (0, AXES - points.shape[1]))) / (points.std() + 1e-30)
    for _ in range(AXIS_SWEEPS):
        loadings = _ridge_fits(slopes.T, curvatures.T, places * mask)
        places = _ridge_fits(slopes, curvatures, loadings)
    places -= places[counted].mean(0)
    # Turn the plane so that its first axis accounts for the most.
    squares, basis = np.linalg.eigh(loadings.T @ loadings)
    lengths = np.sqrt(np.maximum(squares, 1e-30))
    places, loadings = places @ basis * lengths, loadings @ basis / lengths
    turn = np.linalg.eigh(places[counted].T @ places[counted])[1][:, ::-1]
    turn *= np.where((places[counted] @ turn).T ** 3 @ np.ones(counted.sum()) < 0, -1, 1)
    spread = float((places[counted] @ turn[:, 0]).std())
    spread = spread if spread > 1e-9 else np.inf
    return Axes(places @ turn / spread, loadings @ turn * np.nan_to_num(spread, posinf=0.0))


def _ridge_fits(slopes: sparse.sparray, curvatures: sparse.sparray, basis: Array) -> Array:
    """For each row, the x that minimises ``-slopes B x + curvatures (B x)^2 / 2 + |x|^2 / 2``."""
    (first, second), basis = basis.T, basis.astype(np.float32)
    products = np.column_stack([first**2, first * second, second**2]).astype(np.float32)
    (a, b, c), (p, q) = (curvatures @ products + [1, 0, 1]).T, (slopes @ basis).T
    return np.column_stack([c * p - b * q, a * q - b * p]) / (a * c - b * b)[:, None]
