import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from midsag.models.sparse_bayes import _Search


@given(st.integers(0, 1000))
def test_rank_one_updates_raise_the_dense_evidence_and_match_a_fresh_solve(seed):
    rng = np.random.default_rng(seed)
    design = np.exp(-((rng.uniform(0, 5, (60, 1)) - np.linspace(0, 5, 25)) ** 2))
    design /= np.linalg.norm(design, axis=0)
    targets = 5 * design[:, [3, 17]] @ rng.normal(size=(2, 2)) + rng.normal(size=(60, 2)) / 2
    search = _Search(design.T @ design, design.T @ targets, (targets**2).sum(axis=0), 60)

    def compute_evidence():
        covariance = np.eye(60) + design / search._alpha @ design.T
        noise = (targets * np.linalg.solve(covariance, targets)).sum(axis=0)
        return -np.linalg.slogdet(covariance)[1] - 60 * np.log(noise).mean()

    history = [compute_evidence()]
    while search.update_basis():
        history.append(compute_evidence())
    assert (np.diff(history) > 0).all()
    updated = search._S.copy(), search._Q.copy(), search._covariance.copy()
    search.recompute_posterior()
    for fast, fresh in zip(updated, (search._S, search._Q, search._covariance), strict=True):
        np.testing.assert_allclose(fast, fresh, atol=1e-6)
