"""A linear mixed model, solved from sums. All variances are in units of the noise's.

result = (arm's level and slopes) · (1, context) + symbol's effect + arm's effect on it + noise

Within one group (a symbol, or another desk) the effects on the arms have covariance
`specific` · I + `common` · 11ᵀ, which has a closed inverse, so the groups are integrated out
in time linear in their number.
"""

import numpy as np

from tickstate.compiled import Matrix, Vector

# Prior variances: of the level of all arms, and of the slopes that they share and do not.
# A slope is per standard deviation of its context.
_LEVEL, _SHARED_SLOPE, _OWN_SLOPE = 100.0, 1.0, 0.3**2


class Effects:
    """The posterior, given `products` [arm, z, z] and `cells` [group, arm, z] as a ledger has them.

    `spread` is the prior variance of the differences between the arms' levels.
    """

    def __init__(
        self, products: Matrix, cells: Matrix, spread: float, common: Vector, specific: float
    ) -> None:
        arms, width = products.shape[:2]
        self._common, self._specific, weights = common, specific, cells[:, :, 0]
        self._means = cells / np.where(weights > 0.0, weights, 1.0)[:, :, None]
        self._precisions = weights / (1.0 + specific * weights)
        self._pull = common / (1.0 + common * self._precisions.sum(axis=1))

        by_arm = self._means.transpose(1, 2, 0)
        explained = by_arm * (weights - self._precisions).T[:, None] @ by_arm.transpose(0, 2, 1)
        linked = (self._means * self._precisions[:, :, None]).reshape(len(cells), arms * width)
        sums = -_product(linked.T * self._pull, linked).reshape(arms, width, arms, width)
        sums[range(arms), :, range(arms)] += products - explained

        size, slopes = arms * (width - 1), width - 2
        prior = np.kron(np.ones((arms, arms)), np.diag([_LEVEL, *[_SHARED_SLOPE] * slopes]))
        prior += np.diag([spread, *[_OWN_SLOPE] * slopes] * arms)
        information = sums[:, :-1, :, :-1].reshape(size, size) + np.linalg.inv(prior)
        evidence = sums[:, :-1, :, -1].sum(axis=2).ravel()
        self._covariance = np.linalg.inv(information)
        self._coef = self._covariance @ evidence
        # With these two, -2 ln(likelihood) = log_volume + misfit / noise + n ln(noise) + constant.
        self.misfit = float(sums[:, -1, :, -1].sum() - self._coef @ evidence)
        self.log_volume = float(
            np.linalg.slogdet(information)[1]
            + np.log1p(specific * weights).sum()
            + np.log(common / self._pull).sum()
        )

    def predict(self, x: Vector, shares: Vector, new_share: float) -> tuple[Vector, Matrix]:
        """The arms' means and their covariance at x = (1, context), over a mix of the groups."""
        arms, used = self._means.shape[1], shares.nonzero()[0]
        same, shares, precisions = np.eye(arms), shares[used, None, None], self._precisions[used]
        priors = self._specific * same + self._common[used, None, None]
        inverses = precisions[:, None] * (same - (self._pull[used, None] * precisions)[:, :, None])
        gains = priors @ inverses
        learned = (shares * gains).T @ self._means[used].transpose(1, 0, 2)
        learned = learned.transpose(1, 0, 2)
        loads = (same[:, :, None] * x - learned[:, :, :-1]).reshape(arms, -1)
        covariance = loads @ self._covariance @ loads.T
        covariance += (shares**2 * (priors - gains @ priors)).sum(axis=0)
        covariance += new_share**2 * self._specific * same
        return loads @ self._coef + learned[:, :, -1].sum(axis=1), covariance

    def squared_errors(self, products: Matrix, cells: Matrix) -> Vector:
        """Each arm's weighted sum of squared residuals."""
        arms = len(products)
        contrast = np.column_stack([-self._coef.reshape(arms, -1), np.ones(arms)])
        gaps = (self._means * contrast).sum(axis=2)
        level = self._pull * (self._precisions * gaps).sum(axis=1)
        left = (gaps - level[:, None]) / (1.0 + self._specific * cells[:, :, 0])
        about_line = np.einsum("ai,aij,aj->a", contrast, products, contrast)
        errors: Vector = about_line - (cells[:, :, 0] * (gaps**2 - left**2)).sum(axis=0)
        return np.maximum(errors, 0.0)


def _product(left: Matrix, right: Matrix) -> Matrix:
    """left @ right, in pieces too small for BLAS to start threads: on a busy machine they stall."""
    step = max(200_000 // len(left) ** 2, 16)
    pieces = (left[:, i : i + step] @ right[i : i + step] for i in range(0, len(right), step))
    return sum(pieces, np.zeros((len(left), len(left))))
