"""The strategy's settings, and what its signal carries."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from tickstate.estimators.bandit_policy import PolicyName
from tickstate.strategies.base import NonNegative, Positive, StrategySettings, about

ByArm = dict[str, float | None]


class AlgoSelectionSettings(StrategySettings, frozen=True):
    arms: Annotated[list[str], about("The names of the algorithms or brokers")]
    minimize: Annotated[
        bool, about("True if a reward's value is a cost, such as slippage; false if it is a gain")
    ]
    context: Annotated[
        list[str],
        about(
            "Names of the numbers given with each order; size and volatility enter as logarithms"
        ),
    ] = []  # noqa: RUF012
    policy: Annotated[PolicyName, about("How to balance exploring and using the best arm")] = (
        "index"
    )
    horizon: Annotated[
        Annotated[int, Meta(gt=0, le=10**12)] | None,
        about("How many orders there will be, if known"),
    ] = None
    noise_sd: Annotated[
        Positive | None, about("The deviation of one result of noise 1; learned if not given")
    ] = None
    half_life_s: Annotated[
        Positive | None,
        about("The age at which a result counts half; by default none is forgotten"),
    ] = None
    risk_aversion: Annotated[
        NonNegative, about("The penalty for each unit of an arm's variance")
    ] = 0.0
    epsilon: Annotated[float, about("The share of random choices under epsilon_greedy")] = 0.1
    temperature: Annotated[
        Positive | None, about("Of softmax, in the units of the results; by default the doubt left")
    ] = None
    seed: Annotated[int, Meta(ge=0), about("Fixes the random choices")] = 0
    desk: Annotated[
        Annotated[str, Meta(min_length=1, max_length=128)] | None,
        about("This desk's name among those that pool results; without it nothing is exported"),
    ] = None

    def subject(self) -> list[str]:
        return [*self.arms, *self.context, "costs" if self.minimize else "gains"]


class AlgoSelectionValues(Struct):
    arm: Annotated[str, about("The arm for a next order of the usual kind", live_only=True)]
    choices: Annotated[
        dict[str, str],
        about("The arm for each of the latest 64 open orders, by id", live_only=True),
    ]
    best: Annotated[str | None, about("The arm most likely to be best for the usual order")]
    confidence: Annotated[float, about("The probability that it is", chart="Confidence")]
    probability_best: Annotated[ByArm, about("Each arm's probability of being best")]
    mean: Annotated[ByArm, about("Each arm's expected result for the usual order")]
    sd: Annotated[ByArm, about("The standard deviation of that belief")]
    noise_sd: Annotated[ByArm, about("The standard deviation of one result")]
    results: Annotated[int, about("Results counted at this desk", counter=True)]
    open_orders: Annotated[int, about("Orders asked about whose results have not come")]
    desks: Annotated[int, about("Other desks whose summaries are pooled")]
    summary: Annotated[
        dict[str, Any] | None, about("With `desk` set, the input that shares its results")
    ]
