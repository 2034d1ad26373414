# pragma version ~=0.4.3
"""
@title The learned level and threshold of a Uniswap v3 stablecoin pool
@license MIT
@notice Keeps the decayed mean and variance of the pool's tick, with no history.
@dev A sample is the time-weighted tick since the last update, so a price that is moved and
     moved back inside one block has no weight. The arithmetic is that of tickstate's
     TimeWeightedMoments. A tick is a basis point, and results are in ticks times 1e18.
"""


interface Pool:
    def observe(
        secondsAgos: DynArray[uint32, 1]
    ) -> (DynArray[int56, 1], DynArray[uint160, 1]): view


struct State:
    time: uint256
    cumulative: int256
    # Of ONE.
    weight: int256
    # Ticks from par, of TICK.
    mean: int256
    # Squared ticks, of SQUARED_TICK.
    variance: int256


ONE: constant(int256) = 2**47
TICK: constant(int256) = 2**36
SQUARED_TICK: constant(int256) = 2**42
FINE: constant(int256) = 2**96
LN_2: constant(int256) = 54916777467707473351141471128
WAD: constant(int256) = 10**18
MOST_BAND_TICKS: constant(int256) = 1000

POOL: public(immutable(Pool))
PAR_TICK: public(immutable(int256))
BAND_TICKS: public(immutable(int256))
COST: public(immutable(int256))
DEVIATIONS: public(immutable(int256))
RATE_PER_S: immutable(int256)

# From the top: time (40 bits), cumulative tick (56), weight (48), mean (48) and variance (64).
packed: uint256


@deploy
def __init__(
    pool: Pool,
    par_tick: int24,
    band_ticks: int256,
    half_life_s: int256,
    prior_sd_ticks: int256,
    prior_s: uint256,
    cost: int256,
    deviations: int256,
):
    """
    @param par_tick The tick at par: 0 if the tokens have equal decimals.
    @param band_ticks A sample this far from par is a depeg, and is not learned.
    @param prior_s How many seconds of samples the prior counts as.
    @param cost Of a round trip, in ticks times 1e18.
    @param deviations Standard deviations between the cost and the threshold, times 1e18.
    """
    assert band_ticks > 0 and band_ticks <= MOST_BAND_TICKS, "band_ticks must be 1 to 1000"
    assert prior_sd_ticks >= 0 and prior_sd_ticks <= MOST_BAND_TICKS, "prior_sd_ticks out of range"
    assert half_life_s > 0 and half_life_s <= 10**8, "half_life_s must be 1 to 1e8"
    assert prior_s <= 10**8, "prior_s must be at most 1e8"
    assert cost >= 0 and deviations >= 0, "cost and deviations cannot be negative"
    POOL = pool
    PAR_TICK = convert(par_tick, int256)
    BAND_TICKS = band_ticks
    COST = cost
    DEVIATIONS = deviations
    RATE_PER_S = LN_2 // half_life_s
    self._store(
        State(
            time=block.timestamp,
            cumulative=self._cumulative(pool),
            weight=self._gained(LN_2 // half_life_s * convert(prior_s, int256)) * ONE // FINE,
            mean=0,
            variance=prior_sd_ticks * prior_sd_ticks * SQUARED_TICK,
        )
    )


@external
def update():
    """
    @notice Learn from the time since the last update. Anyone may call it.
    """
    state: State = self._load()
    if block.timestamp == state.time:
        return
    duration: int256 = convert(block.timestamp - state.time, int256)
    cumulative: int256 = self._cumulative(POOL)
    sample: int256 = (cumulative - state.cumulative) * TICK // duration - PAR_TICK * TICK
    state.time = block.timestamp
    state.cumulative = cumulative
    if abs(sample) < BAND_TICKS * TICK:
        # No product below can overflow, since the sample is within the band.
        gained: int256 = self._gained(RATE_PER_S * duration)
        weight: int256 = unsafe_mul(state.weight, FINE // ONE)
        weight += self._scaled(gained, FINE - weight)
        share: int256 = unsafe_div(unsafe_mul(gained, FINE), weight)
        deviation: int256 = sample - state.mean
        squared: int256 = unsafe_div(unsafe_mul(deviation, deviation), TICK * TICK // SQUARED_TICK)
        state.weight = unsafe_div(weight, FINE // ONE)
        state.mean += self._scaled(share, deviation)
        state.variance = self._scaled(FINE - share, state.variance + self._scaled(share, squared))
    self._store(state)


@external
@view
def mean() -> int256:
    """
    @notice The level at which the pool's tick usually sits.
    """
    return PAR_TICK * WAD + self._load().mean * WAD // TICK


@external
@view
def variance() -> int256:
    return self._load().variance * WAD // SQUARED_TICK


@external
@view
def threshold() -> int256:
    """
    @notice How far from the mean the tick must be for a trade to be worth making.
    """
    sd: uint256 = isqrt(convert(self._load().variance * WAD * WAD // SQUARED_TICK, uint256))
    return COST + DEVIATIONS * convert(sd, int256) // WAD


@external
@view
def updated_at() -> uint256:
    return self._load().time


@internal
@view
def _cumulative(pool: Pool) -> int256:
    return convert((staticcall pool.observe([0]))[0][0], int256)


@internal
@pure
def _scaled(share: int256, amount: int256) -> int256:
    return unsafe_div(unsafe_mul(share, amount), FINE)


@internal
@pure
def _gained(x: int256) -> int256:
    """
    @dev 1 - exp(-x), from a series for x / 256 that is then squared eight times.
    """
    if x >= 40 * FINE:
        return FINE
    kept: int256 = FINE
    for term: int256 in [1024, 768, 512, 256]:
        kept = unsafe_sub(FINE, unsafe_div(unsafe_mul(x, kept) >> 96, term))
    for _: uint256 in range(8):
        kept = unsafe_mul(kept, kept) >> 96
    return FINE - kept


@internal
@view
def _load() -> State:
    packed: uint256 = self.packed
    bits: int256 = convert(convert(packed, bytes32), int256)
    return State(
        time=packed >> 216,
        cumulative=(bits << 40) >> 200,
        weight=convert((packed >> 112) & (2**48 - 1), int256),
        mean=(bits << 144) >> 208,
        variance=convert(packed & (2**64 - 1), int256),
    )


@internal
def _store(state: State):
    low: int256 = (state.cumulative & (2**56 - 1)) << 160 | state.weight << 112
    low |= (state.mean & (2**48 - 1)) << 64 | state.variance
    self.packed = state.time << 216 | convert(low, uint256)
