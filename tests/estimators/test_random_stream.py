import numpy as np
from scipy import stats

from tickstate.compiled import interpreted
from tickstate.estimators.random_stream import RandomStream


def test_words_are_those_of_the_reference_generator():
    stream = RandomStream()
    stream.restore({"_a": 1, "_b": 2, "_c": 3, "_d": 4})
    assert [stream.word() for _ in range(4)] == [641, 1573767, 3222811527, 3517856514]


def test_draws_have_their_distributions_out_to_the_tails():
    stream = RandomStream(seed=0)
    assert stats.kstest([stream.uniform() for _ in range(100_000)], "uniform").pvalue > 0.01
    draws = np.array([stream.normal() for _ in range(2_000_000)])
    edges = np.array([-np.inf, *np.linspace(-4, 4, 81), np.inf])
    expected = len(draws) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 0.01


def test_compiled_and_interpreted_streams_are_identical():
    def draw():
        stream = RandomStream(seed=7)
        return [(stream.uniform(), stream.normal()) for _ in range(20_000)]

    with interpreted():
        plain = draw()
    assert draw() == plain
