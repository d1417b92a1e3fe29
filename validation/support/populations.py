"""Simulated people who are not plain groups. Each maker takes a generator and returns a study."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cvxclust.base.observations import Triplets

SHAPES = {
    "gaussian": lambda rng, size: rng.standard_normal(size),
    "even": lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, size),
    "skewed": lambda rng, size: (rng.gamma(2, size=size) - 2) / 2**0.5,
    "camps": lambda rng, size: (rng.standard_normal(size) + rng.choice([-2.5, 2.5], size)) / 2.7,
    "unequal camps": lambda rng, size: (
        (rng.standard_normal(size) + rng.choice([-1, 4], size, p=[0.8, 0.2])) / 2.2
    ),
    "three camps": lambda rng, size: (
        (rng.standard_normal(size) + rng.choice([-5, 0, 5], size)) / 4.2
    ),
}


def toss(rng, chance, rate=1.0):
    """A people x questions matrix of votes, with that chance of a yes."""
    return (2 * (rng.random(chance.shape) < chance) - 1) * (rng.random(chance.shape) < rate)


def trait_votes(rng, shape="gaussian", traits=1, people=200, questions=50, slope=1.5):
    places = SHAPES[shape](rng, (people, traits))
    slopes = rng.normal(0, slope, (traits, questions))
    return toss(rng, expit(places @ slopes + rng.standard_normal(questions)))


def sparse_votes(rng, traits=3, people=500, questions=100):
    """As in an open consultation: most agree with most, and the typical person casts 15 votes."""
    logits = rng.standard_normal((people, traits)) @ rng.normal(0, 1.2, (traits, questions))
    rate = np.exp(2.7 + rng.standard_normal((people, 1))).clip(1, questions) / questions
    return toss(rng, expit(logits + rng.normal(0.8, 1, questions)), rate)


def camps(rng, shapes, questions=80):
    """Camps on one trait, each given as its size, its centre and its spread."""
    places = np.concatenate([rng.normal(centre, spread, size) for size, centre, spread in shapes])
    slopes, levels = rng.standard_normal((2, questions))
    return toss(rng, expit(np.outer(places, slopes) + levels))


def keyed_votes(rng, groups, people, questions=100, slip=0.05):
    """Groups with random keys. ``slip`` may be a column, one a person."""
    keys = rng.random((groups, questions)) < 0.5
    return toss(rng, np.where(keys[np.arange(people) % groups], 1 - slip, slip))


def rated_classes(rng, people=500, questions=80):
    """Three classes with a rate for each question, and very uneven counts. Also their labels."""
    labels = rng.choice(3, people, p=[0.55, 0.3, 0.15])
    logits = 0.8 + rng.standard_normal(questions) + 1.2 * rng.standard_normal((3, questions))
    rate = np.exp(2.5 + rng.standard_normal((people, 1))).clip(1, questions) / questions
    return toss(rng, expit(logits[labels]), rate), labels


def yea_sayers(rng, people=200, questions=60):
    """One opinion, but a quarter of the people lean to yes, and a tenth always say it."""
    lean = rng.choice([0, 2.5, 99], (people, 1), p=[0.65, 0.25, 0.1])
    return toss(rng, expit(rng.normal(0, 1.5, questions) + lean))


def weighted_triplets(rng, weights, objects=15, each=100, pool=None, slip=0.1, lefts=0):
    """Person i weighs the objects' features by ``weights[i]``. The first ``lefts`` press left."""
    people, points = len(weights), rng.standard_normal((objects, weights.shape[1]))
    shown = rng.random((pool or people * each, objects)).argsort(1)[:, :3]
    if pool:
        shown = shown[rng.random((people, pool)).argsort(1)[:, :each].ravel()]
    person, (anchor, left, right) = np.repeat(np.arange(people), each), shown.T
    to_left, to_right = (
        (weights[person] * (points[anchor] - points[side]) ** 2).sum(1) for side in (left, right)
    )
    slipped = rng.random(len(person)) < np.broadcast_to(slip, people)[person]
    chose_left = ((to_left < to_right) != slipped) | (person < lefts)
    near, far = np.where(chose_left, [left, right], [right, left])
    ids = pd.RangeIndex(people), pd.RangeIndex(objects)
    return Triplets(*ids, person, anchor, near, far, side=np.where(chose_left, -1, 1).astype("i1"))


def trait_triplets(rng, shape="gaussian", traits=1, people=150, **design):
    """Each trait trades two features against two others."""
    trades = np.kron(np.eye(traits), [1, 1, -1, -1])
    return weighted_triplets(
        rng, np.exp(0.7 * SHAPES[shape](rng, (people, traits)) @ trades), **design
    )


def twice(study):
    """Everybody, and a copy of everybody."""
    if not isinstance(study, Triplets):
        return np.repeat(study, 2, axis=0)
    people = len(study.people)
    items = (np.tile(column, 2) for column in (study.anchor, study.near, study.far))
    person = np.r_[study.person, study.person + people]
    return Triplets(pd.RangeIndex(2 * people), study.items, person, *items)
