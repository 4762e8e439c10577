import numpy as np
import pytest
from scipy import stats

from tracersep.agreement import bland_altman, leave_one_out, mean_sd, regression, repeated_measures_anova

SCORES = np.random.default_rng(0).normal([0.7, 0.75, 0.72], 0.05, (12, 3)) + np.linspace(0, 0.2, 12)[:, None]


def test_anova_agrees_with_statsmodels():
    from pandas import DataFrame
    from statsmodels.stats.anova import AnovaRM

    cases, methods = np.indices(SCORES.shape).reshape(2, -1)
    table = DataFrame({"case": cases, "method": methods, "dice": SCORES.ravel()})
    theirs = AnovaRM(table, "dice", "case", ["method"]).fit().anova_table.iloc[0]
    anova = repeated_measures_anova(SCORES)
    assert (anova.f, *anova.degrees_of_freedom, anova.p) == pytest.approx(theirs.tolist())


def test_anova_of_two_methods_is_the_paired_t_test():
    assert repeated_measures_anova(SCORES[:, :2]).p == pytest.approx(stats.ttest_rel(*SCORES.T[:2]).pvalue)


def test_regression_agrees_with_scipy():
    line = regression(*SCORES.T[:2])
    assert (line.slope, line.intercept, line.r) == pytest.approx(stats.linregress(*SCORES.T[:2])[:3])


def test_bland_altman_limits_are_the_bias_and_two_standard_deviations():
    plot = bland_altman([11, 22, 33], [10, 20, 30])
    assert (plot.bias, plot.lower, plot.upper) == pytest.approx((2, 0.04, 3.96))
    assert bland_altman([30, 0], [10, 0], relative=True).differences.tolist() == [100, 0]


def test_leave_one_out_never_lets_a_case_choose_for_itself():
    scores = np.zeros((3, 2, 2))
    scores[0, 1, 1] = 1.0
    scores[1:, 0, 1] = 0.4
    result = leave_one_out(scores)
    assert result.choices.tolist() == [[0, 1], [1, 1], [1, 1]]
    assert result.scores.tolist() == [0, 0, 0]


def test_too_few_cases_give_no_statistic():
    assert mean_sd([0.5]) == (0.5, None)
    assert regression([1, 2], [3, 4]) is None
    assert bland_altman([1], [2]) is None
    assert repeated_measures_anova(SCORES[:1]) is None
    assert repeated_measures_anova(SCORES[:, [0, 0]]) is None
    assert leave_one_out(SCORES[:1]) is None
