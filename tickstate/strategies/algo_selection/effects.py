"""A linear mixed model, solved from sums. All variances are in units of the noise's.

result = (arm's level and slopes) · (1, context) + symbol's effect + arm's effect on it + noise

Within one group (a symbol, or another desk) the effects on the arms have covariance
`specific` · I + `common` · 11ᵀ, which has a closed inverse, so the groups are integrated out
in time linear in their number.
"""

import functools

import numpy as np

from tickstate.compiled import Matrix, Vector

# Prior variances: of the level of all arms, and of the slopes that they share and do not.
# A slope is per standard deviation of its context.
_LEVEL, _SHARED_SLOPE, _OWN_SLOPE = 100.0, 1.0, 0.3**2


class Groups:
    """What follows from a ledger's `cells` [group, arm, z] and `specific`, whatever `common` is.

    Groups lie along the last axis, which is the long one.
    """

    def __init__(self, cells: Matrix, specific: float) -> None:
        sums = np.ascontiguousarray(cells.transpose(1, 2, 0))
        self.specific, self.weights = specific, sums[:, 0]
        # The share of a cell's mean that the arm's effect on the group does not take.
        self.left = 1.0 / (1.0 + specific * self.weights)
        self.linked = sums * self.left[:, None]
        self.precision = self.linked[:, 0].sum(axis=0)
        self.explained = specific * self.linked @ sums.transpose(0, 2, 1)
        self.log_volume = -np.log(self.left).sum()


class Effects:
    """The posterior, given `products` [arm, z, z] as a ledger has them.

    `spread` is the prior variance of the differences between the arms' levels.
    """

    def __init__(self, products: Matrix, groups: Groups, spread: float, common: Vector) -> None:
        arms, width = products.shape[:2]
        self.groups, self._pull = groups, common / (1.0 + common * groups.precision)
        linked = groups.linked.reshape(arms * width, len(common))
        sums = -_product(linked * self._pull, linked).reshape(arms, width, arms, width)
        sums[range(arms), :, range(arms)] += products - groups.explained

        size = arms * (width - 1)
        information = sums[:, :-1, :, :-1].reshape(size, size) + _prior(arms, width - 2, spread)
        evidence = sums[:, :-1, :, -1].sum(axis=2).ravel()
        self._information, self._coef = information, np.linalg.solve(information, evidence)
        # With these two, -2 ln(likelihood) = log_volume + misfit / noise + n ln(noise) + constant.
        self.misfit = float(sums[:, -1, :, -1].sum() - self._coef @ evidence)
        self.log_volume = float(
            np.linalg.slogdet(information)[1]
            + groups.log_volume
            + np.log(common / self._pull).sum()
        )

    def predict(self, x: Vector, shares: Vector, new_share: float) -> tuple[Vector, Matrix]:
        """The arms' means and their covariance at x = (1, context), over a mix of the groups."""
        groups, arms = self.groups, len(self.groups.left)
        same, pulled = np.eye(arms)[:, :, None], groups.left * shares * self._pull
        linked = groups.linked.reshape(arms * (len(x) + 1), len(shares))
        learned = _product(pulled, linked).reshape(arms, arms, -1)
        learned += same * groups.specific * (groups.linked @ shares)
        loads = (same * x - learned[:, :, :-1]).reshape(arms, -1)
        covariance = loads @ np.linalg.solve(self._information, loads.T)
        covariance += _product(pulled * shares, groups.left)
        covariance += np.diag(groups.specific * (groups.left @ shares**2 + new_share**2))
        return loads @ self._coef + learned[:, :, -1].sum(axis=1), covariance

    def without_context(self, products: Matrix, cells: Matrix) -> tuple[Matrix, Matrix]:
        """The sums of rows (1, result less what the slopes explain)."""
        maps = np.zeros((len(products), 2, products.shape[1]))
        maps[:, 0, 0] = maps[:, 1, -1] = 1.0
        maps[:, 1, 1:-1] = -self._coef.reshape(len(products), -1)[:, 1:]
        cells = (maps @ cells.transpose(1, 2, 0)).transpose(2, 0, 1)
        return maps @ products @ maps.transpose(0, 2, 1), cells

    def squared_errors(self, products: Matrix) -> Vector:
        """Each arm's weighted sum of squared residuals."""
        groups, arms = self.groups, len(products)
        contrast = np.column_stack([-self._coef.reshape(arms, -1), np.ones(arms)])
        linked = (contrast[:, None] @ groups.linked)[:, 0]
        level = self._pull * linked.sum(axis=0)
        effects = groups.specific * linked + groups.left * level
        explained = effects * (2.0 * linked / groups.left - groups.weights * effects)
        errors: Vector = np.einsum("ai,aij,aj->a", contrast, products, contrast)
        errors -= explained.sum(axis=1)
        return errors.clip(min=0.0)


@functools.lru_cache(maxsize=8)
def _prior(arms: int, slopes: int, spread: float) -> Matrix:
    """The inverse of the coefficients' prior covariance."""
    shared = np.kron(np.ones((arms, arms)), np.diag([_LEVEL, *[_SHARED_SLOPE] * slopes]))
    return np.linalg.inv(shared + np.diag([spread, *[_OWN_SLOPE] * slopes] * arms))


def _product(left: Matrix, right: Matrix) -> Matrix:
    """left @ right.T, in pieces too small for BLAS to start threads, which can stall."""
    step = max(200_000 // (len(left) * len(right)), 16)
    starts = range(0, left.shape[1], step)
    pieces = (left[:, i : i + step] @ right[:, i : i + step].T for i in starts)
    return sum(pieces, np.zeros((len(left), len(right))))
