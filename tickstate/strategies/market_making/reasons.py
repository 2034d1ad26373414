"""Words for what is wrong or missing."""

import math
from collections.abc import Sequence

from tickstate.strategies.feed import Feed

_LARGEST_PREMIUM = 3.0


def mismatch(own: Feed, leader: Feed, ratio: float) -> str:
    """`ratio` is the instrument's price over the leader's, after the multipliers in force."""
    fact = f"{own.instrument.id} is priced at {ratio:.4g} times {leader.instrument.id}"
    power = round(math.log10(ratio))
    if power and abs(math.log(ratio / 10.0**power)) < math.log(1.5):
        dear, cheap = (own, leader) if power > 0 else (leader, own)
        factor = 10 ** abs(power)
        wrong, multiplier = dear, dear.multiplier * factor
        if cheap.multiplier >= factor:
            wrong, multiplier = cheap, cheap.multiplier / factor
        table = f'[instruments."{wrong.instrument.id}"]'
        return (
            f"{fact}: probably a wrong multiplier; set multiplier = {multiplier:.10g} under {table}"
        )
    if own.instrument.quote != leader.instrument.quote and not (
        "USD" in own.instrument.quote and "USD" in leader.instrument.quote
    ):
        return f"{fact}: probably because their quote currencies differ; choose another leader"
    premium = ", or a premium beyond max_basis_bps" * (
        1 / _LARGEST_PREMIUM < ratio < _LARGEST_PREMIUM
    )
    return f"{fact}: probably another token of the same name{premium}; check, then resume"


def missing(feeds: Sequence[Feed]) -> str | None:
    """The instrument's feed comes first."""
    names = [f"quotes of {feed.instrument.id}" for feed in feeds if not feed.quotes]
    if not feeds[0].trades:
        names.append(f"trades of {feeds[0].instrument.id}")
    return ", ".join(names) or None
