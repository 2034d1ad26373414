"""Online estimators in constant memory. Each module's estimator is found here by its name."""

import importlib
from typing import TYPE_CHECKING, Any

from tickstate.discovery import classes_in
from tickstate.estimators.base import Estimator as Estimator

if TYPE_CHECKING:
    # Only type checkers read this. An estimator that is not listed works too, and is typed Any.
    from tickstate.estimators.adam import Adam as Adam
    from tickstate.estimators.allocator import Allocator as Allocator
    from tickstate.estimators.bandit import Bandit as Bandit
    from tickstate.estimators.bayesian_pin import BayesianPIN as BayesianPIN
    from tickstate.estimators.beta_bernoulli import BetaBernoulli as BetaBernoulli
    from tickstate.estimators.change_detector import ChangeDetector as ChangeDetector
    from tickstate.estimators.checks import check_estimator as check_estimator
    from tickstate.estimators.conditional_pin import ConditionalPIN as ConditionalPIN
    from tickstate.estimators.covariance import Covariance as Covariance
    from tickstate.estimators.covariance import DecayedCovariance as DecayedCovariance
    from tickstate.estimators.crossover import Crossover as Crossover
    from tickstate.estimators.decayed_moments import DecayedMoments as DecayedMoments
    from tickstate.estimators.decayed_quantile import DecayedQuantile as DecayedQuantile
    from tickstate.estimators.extended_kalman_filter import (
        ExtendedKalmanFilter as ExtendedKalmanFilter,
    )
    from tickstate.estimators.fill_intensity import FillIntensity as FillIntensity
    from tickstate.estimators.flow_toxicity import FlowToxicity as FlowToxicity
    from tickstate.estimators.gamma_poisson import GammaPoisson as GammaPoisson
    from tickstate.estimators.kalman_filter import KalmanFilter as KalmanFilter
    from tickstate.estimators.kalman_regression import KalmanRegression as KalmanRegression
    from tickstate.estimators.kalman_spread import KalmanSpread as KalmanSpread
    from tickstate.estimators.microprice import Microprice as Microprice
    from tickstate.estimators.moments import Moments as Moments
    from tickstate.estimators.noise_fit import fit_noise as fit_noise
    from tickstate.estimators.normal_gamma import NormalGamma as NormalGamma
    from tickstate.estimators.online_gradient_descent import (
        OnlineGradientDescent as OnlineGradientDescent,
    )
    from tickstate.estimators.online_newton_step import OnlineNewtonStep as OnlineNewtonStep
    from tickstate.estimators.order_flow_imbalance import OrderFlowImbalance as OrderFlowImbalance
    from tickstate.estimators.ornstein_uhlenbeck import OrnsteinUhlenbeck as OrnsteinUhlenbeck
    from tickstate.estimators.particle_filter import ParticleFilter as ParticleFilter
    from tickstate.estimators.recursive_least_squares import (
        RecursiveLeastSquares as RecursiveLeastSquares,
    )
    from tickstate.estimators.time_weighted_moments import (
        TimeWeightedMoments as TimeWeightedMoments,
    )
    from tickstate.estimators.unscented_kalman_filter import (
        UnscentedKalmanFilter as UnscentedKalmanFilter,
    )
    from tickstate.estimators.volatility import Volatility as Volatility
    from tickstate.estimators.vpin import VPIN as VPIN

_FUNCTIONS = {"check_estimator": "checks", "fit_noise": "noise_fit"}


def all_estimators() -> dict[str, type[Estimator]]:
    """By name. A class with no `update`, or with abstract methods, is only a base for others."""
    return {
        cls.__name__: cls
        for cls in classes_in(__name__, Estimator)
        if hasattr(cls, "update") and not any(_is_abstract(getattr(cls, name)) for name in dir(cls))
    }


def _is_abstract(member: Any) -> bool:
    return getattr(member, "__isabstractmethod__", False) is True


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(importlib.import_module(f"{__name__}.{_FUNCTIONS[name]}"), name)
    if name == "__all__":
        return __dir__()
    if name[0].isupper() and name in all_estimators():
        return all_estimators()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["Estimator", "all_estimators", *_FUNCTIONS, *all_estimators()]
