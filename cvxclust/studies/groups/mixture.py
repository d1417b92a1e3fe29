"""The people as a mixture of groups, fitted by EM. Nonconvex, so uncertified.

    P(answers) = sum_k share_k (honest P_k(answers) + backwards P_k(-answers)) + coin 2^-n

Those who click at random or answer backwards have terms of their own, so they neither take up a
group nor bend a profile. Everybody is judged by profiles without their own answers, which keeps
the chances honest and leaves noise ungrouped.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic, softplus
from cvxclust.studies.groups.kmeans import membership
from cvxclust.studies.groups.profiles import Estimate, ProfileFitter
from cvxclust.studies.groups.responses import Responses

FEWEST_PEOPLE = 5  # In a part.
MAX_ROUNDS = 40
SETTLED = 0.002  # The share of the people who may still move in the last round.
RESTARTS, SURE = 4, 0.9  # Random starts, unless the mean confidence is over this.
FRESH_ROUNDS = (0, 3)  # In these, a fitter chooses its settings anew.
MAX_BACKWARDS = 0.15  # A larger share of people who answer the opposite of a key is a group.
MAX_COINS = 0.02  # A larger prior would take a minority for clickers. Many answers outweigh it.
FEWEST_STRAYS = 0.001
KEYLESS = 0.35  # A person who goes against a key this often is not taken to hold it.
OPPOSED = -0.3  # Where two profiles have a lower cosine, one's opposite would pass for the other.
# If this share of those who seem to answer backwards go against the same key, they mean it.
ONE_TARGET = 0.9


class Strays(NamedTuple):
    """The shares of the people who answer backwards, and at random."""

    backwards: float = 0.01
    coin: float = 0.01


class Posterior(NamedTuple):
    forwards: Array  # People x groups: the chance of belonging to each,
    backwards: Array  # and of belonging to it while answering everything backwards.
    coin: Array  # People x 1: the chance of clicking at random.
    likelihood: Array  # The log chance of each person's answers.

    @property
    def memberships(self) -> Array:
        """A clicker is in every group alike. The likeliest is then the nearest."""
        belonging = self.forwards + self.backwards
        return belonging + self.coin / belonging.shape[1]

    @property
    def labels(self) -> Array:
        return (self.forwards + self.backwards).argmax(1)

    def only(self, groups: list[int]) -> Posterior:
        forwards, backwards = self.forwards[:, groups], self.backwards[:, groups]
        total = (forwards + backwards).sum(1, keepdims=True) + self.coin
        return Posterior(forwards / total, backwards / total, self.coin / total, self.likelihood)


def weigh(
    ahead: Array,
    behind: Array,
    agreements: Callable[[], Array],
    worth: Array,
    shares: Array,
    strays: Strays,
) -> Posterior:
    """From people x groups of log-likelihoods, of the answers and of their opposites.

    Somebody who mostly agrees with one group's key is not taken to answer another's backwards: they
    are its keenest opponent. ``agreements`` gives what ``Profiles.agreements`` does.
    """
    posterior = _bayes(ahead, behind, worth, shares, strays)
    if posterior.backwards.max(initial=0) < 0.5:
        return posterior
    has_key = agreements().max(1) > (1 - 2 * KEYLESS) * worth
    return _bayes(ahead, np.where(has_key[:, None], -np.inf, behind), worth, shares, strays)


def _bayes(ahead: Array, behind: Array, worth: Array, shares: Array, strays: Strays) -> Posterior:
    count = len(shares)
    priors = np.concatenate([(1 - sum(strays)) * shares, strays.backwards * shares, [strays.coin]])
    # People are the long axis, so that the sums over groups are quick.
    joint = np.concatenate([ahead.T, behind.T, -np.log(2) * worth[None]])
    with np.errstate(divide="ignore"):
        joint += np.log(priors)[:, None]
    joint -= (top := joint.max(0))
    np.exp(np.maximum(joint, -700, out=joint), out=joint)
    joint /= (total := joint.sum(0))
    return Posterior(joint[:count].T, joint[count:-1].T, joint[-1:].T, top + np.log(total))


@dataclass(frozen=True, eq=False)
class Profiles:
    """What places people who had no part in the fit."""

    scores: Array  # Features x groups, in logits.
    shares: Array
    strays: Strays

    def only(self, groups: list[int]) -> Profiles:
        shares = self.shares[groups]
        return Profiles(self.scores[:, groups], shares / shares.sum(), self.strays)

    def posterior(self, responses: Responses) -> Posterior:
        margins = responses.design @ self.scores
        yes, no = -softplus(-margins), -softplus(margins)
        ahead, behind = responses.total(yes, no), responses.total(no, yes)
        return weigh(
            ahead,
            behind,
            lambda: self.agreements(responses),
            responses.worth,
            self.shares,
            self.strays,
        )

    def agreements(self, responses: Responses) -> Array:
        """People x groups: the answers that agree with each profile, less those that do not."""
        signs = np.sign(responses.design @ self.scores)
        return responses.total(signs, -signs)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Profiles fitted to ``weights``, people x groups, and where they put those same people."""

    fitter: ProfileFitter
    weights: Array
    estimate: Estimate
    shares: Array
    strays: Strays
    posterior: Posterior

    @classmethod
    def of(
        cls, fitter: ProfileFitter, weights: Array, strays: Strays, last: Estimate | None = None
    ) -> Mixture:
        data, estimate = fitter.responses, fitter.fit(weights, last)
        tables = estimate.member, estimate.other, np.maximum(1 - estimate.other, 1e-9)
        member, other, behind = (data.by_person(np.log(table)) for table in tables)
        shares = _shares(np.ones(len(weights)) @ weights + 0.5)
        # Where voters have one key, those who go against it are an opposition that needs its own.
        alone = len(shares) == 1 and data.features.kind == "votes"
        if alone or likeness(estimate).min() < OPPOSED:
            strays = strays._replace(backwards=0.0)
        posterior_with = partial(
            weigh,
            other + weights * (member - other),
            behind,
            lambda: data.by_person(np.sign(estimate.other - 0.5)),
            data.worth,
            shares,
        )
        posterior = posterior_with(strays)
        if data.features.are_opinions and _oppose_one_key(posterior):
            strays = strays._replace(backwards=0.0)
            posterior = posterior_with(strays)
        return cls(fitter, weights, estimate, shares, strays, posterior)

    @property
    def count(self) -> int:
        return len(self.shares)

    @property
    def labels(self) -> Array:
        """The likeliest group; -1 for a person with no answers."""
        return np.where(self.fitter.responses.counts > 0, self.posterior.labels, -1)

    @property
    def likelihood(self) -> float:
        return float(self.posterior.likelihood.sum())

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels + 1, minlength=self.count + 1)[1:]

    @property
    def is_whole(self) -> bool:
        """Has every group its people? Where the answers tell two not apart, one takes them all."""
        return bool((self.sizes >= np.maximum(self.weights.sum(0) / 5, 1)).all())

    def profiles(self) -> Profiles:
        return Profiles(self.fitter.scores(self.estimate), self.shares, self.strays)

    def agreements(self) -> Array:
        """As ``Profiles.agreements``, with each answer judged by the others."""
        data, (full, member, other, _) = self.fitter.responses, self.estimate

        def sides(without: Array) -> Array:
            # What is left of a lean that one answer made alone is error, and favours neither.
            lean = without - 0.5
            return data.by_person(np.sign(lean) * (np.abs(lean) > 0.2 * np.abs(without - full)))

        return self.weights * sides(member) + (1 - self.weights) * sides(other)

    def logits(self, person: Array, margins: Array) -> Array:
        """The log odds of +1 from each ``person[t]``, given each group's ``margins[t]``."""
        signed = (self.posterior.forwards - self.posterior.backwards)[person]
        lean = np.einsum("tk,tk->t", signed, 2 * logistic(margins) - 1)
        return 2 * np.arctanh(np.clip(lean, -0.9999, 0.9999))


def _oppose_one_key(posterior: Posterior) -> bool:
    """Are those who seem to answer backwards an opposition? Misreading strikes every group."""
    against = np.count_nonzero(posterior.backwards > 0.5, axis=0)
    return bool(against.max() >= max(FEWEST_PEOPLE, ONE_TARGET * against.sum()))


def _shares(sizes: Array) -> Array:
    """Drawn to equal shares as far as chance explains their differences (James and Stein)."""
    even = sizes.mean()
    surprise = float(np.square(sizes - even).sum() / even)
    kept = max(1 - (len(sizes) - 1) / (surprise + 1e-12), 0.0)
    return (even + kept * (sizes - even)) / sizes.sum()


def likeness(estimate: Estimate) -> Array:
    """Groups x groups: the cosines between their leans to yes."""
    leans = estimate.stranger[: len(estimate.stranger) // 2] - 0.5
    gram = leans.T @ leans
    lengths = np.sqrt(gram.diagonal()) + 1e-9
    return gram / np.outer(lengths, lengths)


def from_labels(fitter: ProfileFitter, labels: Array) -> Mixture:
    """The profiles of fixed groups. People labelled -1 are judged, but change no profile."""
    return Mixture.of(fitter, membership(labels), Strays())


def refine(mixture: Mixture, rounds: int = MAX_ROUNDS, counted: Array | None = None) -> Mixture:
    """EM, on the people in the mask ``counted``."""
    fitter = mixture.fitter
    counted = fitter.responses.counts > 0 if counted is None else counted
    mask, people = counted.astype(float), max(int(counted.sum()), 1)

    for number in range(rounds):
        forwards, backwards, coin, _ = mixture.posterior
        weights = forwards * mask[:, None]
        if np.abs(weights - mixture.weights).sum() < 2 * SETTLED * people and number:
            break
        strays = Strays(
            min(max(float((mask @ backwards).sum()) / people, FEWEST_STRAYS), MAX_BACKWARDS),
            min(max(float((mask @ coin).sum()) / people, FEWEST_STRAYS), MAX_COINS),
        )
        fresh = number in FRESH_ROUNDS and fitter.responses.features.are_questions
        mixture = Mixture.of(fitter, weights, strays, None if fresh else mixture.estimate)
    return mixture


def restart(mixture: Mixture, seed: int) -> Mixture:
    """The same, or a likelier one from a random start, if people are hard to place."""
    data, rng = mixture.fitter.responses, np.random.default_rng(seed)
    active = data.counts > 0
    sure = mixture.posterior.memberships.max(1)[active].mean() > SURE
    if sure or not data.features.are_questions:
        return mixture
    starts = (
        np.where(active, rng.integers(mixture.count, size=data.people), -1) for _ in range(RESTARTS)
    )
    tried = (refine(from_labels(mixture.fitter, labels), MAX_ROUNDS // 2) for labels in starts)
    best = refine(max(tried, key=lambda one: one.likelihood))
    better = (
        best.count == mixture.count and best.is_whole and best.likelihood > mixture.likelihood + 1
    )
    return best if better else mixture
