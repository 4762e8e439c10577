import numpy as np
import pytest
from scipy import stats

from tracersep.agreement import bland_altman, leave_one_out, mean_sd, regression, repeated_measures_anova
from tracersep.agreement.estimates import intraclass_correlation, proportion, summarise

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


def test_a_summary_agrees_with_pandas_and_scipy():
    from pandas import Series

    values = SCORES[:, 0]
    summary, theirs = summarise(values), Series(values).describe()
    assert (summary.cases, summary.mean, summary.sd) == pytest.approx(theirs[["count", "mean", "std"]].tolist())
    assert (*summary.quartiles, summary.median) == pytest.approx(theirs[["25%", "75%", "50%"]].tolist())
    assert summary.mean_interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert (summarise([]).mean, summarise([3]).median, summarise([3]).mean_interval) == (None, 3, None)


def test_the_interval_of_the_bias_is_that_of_the_paired_t_test():
    limits = bland_altman(*SCORES.T[:2])
    assert limits.bias_interval == pytest.approx(stats.ttest_rel(*SCORES.T[:2]).confidence_interval())


def test_the_intervals_of_the_limits_hold_the_true_limits_95_times_in_100():
    samples = np.random.default_rng(1).normal(2, 3, (1000, 60))
    lows, highs = np.transpose([bland_altman(each, np.zeros(60)).upper_interval for each in samples])
    assert np.mean((lows < 2 + 1.96 * 3) & (highs > 2 + 1.96 * 3)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (17, 20), (9, 9)])
def test_a_proportion_agrees_with_statsmodels(hits, total):
    from statsmodels.stats.proportion import proportion_confint

    assert proportion(hits, total).interval == pytest.approx(proportion_confint(hits, total, method="wilson"))


def test_the_icc_agrees_with_the_mean_squares_of_statsmodels():
    from pandas import DataFrame
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    cases, raters = np.indices(SCORES.shape).reshape(2, -1)
    table = DataFrame({"case": cases, "rater": raters, "value": SCORES.ravel()})
    by_case, by_rater, error = anova_lm(ols("value ~ C(case) + C(rater)", table).fit())["mean_sq"]
    true_variance, rater_variance = (by_case - error) / 3, (by_rater - error) / 12
    assert intraclass_correlation(SCORES).value == pytest.approx(
        true_variance / (true_variance + rater_variance + error)
    )


def test_the_iccs_interval_holds_the_truth_95_times_in_100():
    normal = np.random.default_rng(2).normal
    samples = normal(0, 2, (1000, 30, 1)) + normal(0, 0.3, (1000, 1, 2)) + normal(0, 1, (1000, 30, 2))
    lows, highs = np.transpose([intraclass_correlation(each).interval for each in samples])
    assert np.mean((lows < 4 / 5.09) & (highs > 4 / 5.09)) == pytest.approx(0.95, abs=0.025)
