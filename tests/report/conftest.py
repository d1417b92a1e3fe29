from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cvxclust as cc
from cvxclust.base.observations import Votes

LONG = (
    "Proportional representation, as used in {} other countries, would make each vote count but "
    "weaken the tie between a member and the people of a riding; see "
    "https://example.org/a-very-long-address-without-any-spaces-to-break-it-at/and/more/of/it"
)


@pytest.fixture(scope="session")
def poll():
    """Five groups, each alone in backing six statements; all back the last eight. Some pass."""
    rng = np.random.default_rng(0)
    group, topic = np.repeat(np.arange(5), [60, 55, 50, 45, 40]), np.arange(38) // 6
    keys = np.where((topic == group[:, None]) | (topic >= 5), 1, -1)
    answers = keys * rng.choice([1, -1, 0], keys.shape, p=[0.85, 0.05, 0.1])
    people = pd.Index([f"person-{number:03}-{'x' * 30}" for number in range(len(group))])
    votes = Votes.from_matrix(answers.astype(np.int8), people, pd.Index(map(str, range(38))))
    texts = {name: LONG.format(name) for name in votes.questions}
    return cc.cluster(replace(votes, passes=np.argwhere(answers == 0), texts=texts, name="Reform"))


@pytest.fixture(scope="session")
def league():
    """One shared taste, and items whose long names differ only in the middle."""
    made = cc.simulate.comparison_study(1, 36, per_user=3000, flip=0.15).comparisons
    names = pd.Index(
        [f"The_University_of_Somewhere_{n}_Department_of_Economics" for n in range(36)]
    )
    study = replace(made, users=pd.RangeIndex(100), user=np.arange(3000) % 100, items=names)
    return cc.rank_study(replace(study, name="Schools"))
