"""The peer of `cvxclust rank`: Bayesian personalised ranking (Rendle et al., 2009).

Scores are `bias_j + <p_i, q_j>`, fitted by stochastic gradient steps on the logistic loss of each
comparison. The rank, ridge, learning rate and number of epochs are tuned on a validation tenth,
and the best setting is fitted again on everything, as `cvxclust rank` does.
"""

import itertools

import numpy as np
from numba import njit

RANKS, RIDGES, RATES = (5, 10, 20), (0.001, 0.003, 0.01, 0.03), (0.04, 0.15)
EPOCHS, CHECK_EVERY, PATIENCE = 100, 5, 3


@njit(cache=True, fastmath=True)
def epoch(users, items, bias, rows, rate, ridge):
    for t in range(len(rows)):
        i, j, k = rows[t, 0], rows[t, 1], rows[t, 2]
        lead = bias[j] - bias[k]
        for r in range(users.shape[1]):
            lead += users[i, r] * (items[j, r] - items[k, r])
        push = 1 / (1 + np.exp(min(lead, 50.0)))
        bias[j] += rate * (push - ridge * bias[j])
        bias[k] -= rate * (push + ridge * bias[k])
        for r in range(users.shape[1]):
            p, high, low = users[i, r], items[j, r], items[k, r]
            users[i, r] += rate * (push * (high - low) - ridge * p)
            items[j, r] += rate * (push * p - ridge * high)
            items[k, r] -= rate * (push * p + ridge * low)


def fits(rows, shape, rank, ridge, rate, seed):
    """Yield the epochs so far, and the factors with the bias as their last column."""
    rng = np.random.default_rng(seed)
    users, items = (0.1 * rng.standard_normal((side, rank)) for side in shape)
    bias, orders = np.zeros(shape[1]), [rows[rng.permutation(len(rows))] for _ in range(2)]
    for done in range(EPOCHS):
        epoch(users, items, bias, orders[done % 2], rate / (1 + done / 10), ridge)
        if (done + 1) % CHECK_EVERY == 0:
            yield done + 1, np.c_[users, np.ones(shape[0])], np.c_[items, bias]


def tuned_bpr(rows, shape, seed=0):
    """Users x items scores from rows of (user, winner, loser), and the setting that won."""
    shuffled = rows[np.random.default_rng(seed).permutation(len(rows))]
    (user, winner, loser), training = shuffled[: len(rows) // 10].T, shuffled[len(rows) // 10 :]
    results = []
    for setting in itertools.product(RANKS, RIDGES, RATES):
        scores = []
        for epochs, users, items in fits(training, shape, *setting, seed):
            leads = np.einsum("tr,tr->t", users[user], items[winner] - items[loser])
            scores.append(np.mean(leads > 0))
            results.append((scores[-1], setting, epochs))
            if len(scores) - np.argmax(scores) > PATIENCE:
                break
    _, setting, best_epochs = max(results)
    for epochs, users, items in fits(rows, shape, *setting, seed):
        if epochs == best_epochs:
            return users @ items.T, (*setting, epochs)
