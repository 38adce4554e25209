import json
import re

import numpy as np
import pytest

from aromatwin.lab.calibration.calibrate import calibrate
from aromatwin.lab.calibration.sources import read_source
from support.browser import chromium, opened
from support.calibration import write_levels

GAINS = np.array([[9.0, 2, 4], [3, 8, 4], [1, 3, 10]])
GREEN, RED = "rgb(0, 122, 88)", "rgb(179, 38, 30)"


def design(rng, count=12, repeats=3):
    blends = rng.dirichlet([1, 1, 1], count)
    return np.vstack([blends, blends[[0] * repeats]])


def read(blends, rng, noise=0.02):
    return blends @ GAINS * (1 + noise * rng.standard_normal((len(blends), 3)))


def judged(folder, blends, levels):
    return calibrate(read_source(write_levels(folder / "levels.csv", blends, levels), None)).verdict


@pytest.mark.parametrize("seed", range(2))
def test_a_sound_fit_is_trusted_and_shuffled_blends_and_random_numbers_are_rejected(tmp_path, seed):
    rng = np.random.default_rng(seed)
    levels = read(blends := design(rng, repeats=3 * (seed % 2)), rng)
    tries = (blends, levels), (rng.permutation(blends), levels), (blends, rng.uniform(1, 9, levels.shape))
    assert [judged(tmp_path, *each).word for each in tries] == ["trust", "reject", "reject"]


def test_blends_that_differ_less_than_repeats_are_rejected_though_the_error_is_that_of_repeats(tmp_path):
    rng = np.random.default_rng(0)
    blends = 0.97 / 3 + 0.03 * design(rng, repeats=8)
    verdict = judged(tmp_path, blends, read(blends, rng, noise=0.05))
    assert (verdict.word, "ignoring the blend" in verdict.reason) == ("reject", True)


def test_drift_alone_earns_no_trust(tmp_path):
    blends, hours = design(np.random.default_rng(0)), np.arange(15.0)
    path = write_levels(tmp_path / "a.csv", blends, np.column_stack([hours, np.outer(1.05**hours, GAINS[0])]))
    path.write_text(path.read_text("utf-8").replace("ch1", "time (h)"), encoding="utf-8")
    assert calibrate(read_source(path, None)).rejected


def test_blends_read_in_order_of_strength_call_for_caution_since_drift_would_look_the_same(tmp_path):
    shares, hours = np.linspace(0.1, 0.9, 12), np.arange(12.0)
    blends = np.column_stack([shares, 1 - shares])
    path = write_levels(
        tmp_path / "a.csv", blends, np.column_stack([hours, np.outer(1.05**hours, GAINS[0])]), "ab"
    )
    path.write_text(path.read_text("utf-8").replace("ch1", "time (h)"), encoding="utf-8")
    verdict = calibrate(read_source(path, None)).verdict
    assert (verdict.word, "random order" in verdict.next_steps[0]) == ("caution", True)


@pytest.mark.parametrize("seed", range(8))
def test_of_many_random_channels_the_few_that_fit_four_blends_by_luck_earn_nothing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    path = write_levels(tmp_path / "a.csv", rng.dirichlet([1, 1], 4), rng.uniform(1, 9, (4, 12)), "ab")
    assert calibrate(read_source(path, None)).rejected


def test_an_error_far_above_the_repeats_calls_for_caution_and_names_where(tmp_path):
    rng = np.random.default_rng(0)
    levels = read(blends := design(rng, repeats=8), rng, noise=0.002)
    levels[5] *= 1.4
    verdict = judged(tmp_path, blends, levels)
    assert verdict.word == "caution"
    assert "line 7" in verdict.next_steps[0]
    assert f"{100 * blends[5, 0]:.3g} % pear" in verdict.next_steps[-1]


def test_a_few_blends_call_for_caution_however_well_they_fit(tmp_path):
    blends = np.array([[share, 1 - share, 0] for share in (0.1, 0.4, 0.6, 0.9)])
    verdict = judged(tmp_path, blends, blends @ GAINS)
    assert (verdict.word, "too few" in verdict.reason) == ("caution", True)


def test_a_rejected_fit_writes_no_calibration_and_the_next_try_takes_its_name(aromatwin, tmp_path):
    rng, out = np.random.default_rng(0), tmp_path / "rig.toml"
    levels = read(blends := design(rng), rng)

    def run(levels, *options):
        return aromatwin(
            "calibrate", write_levels(tmp_path / "a.csv", blends, levels), "--out", out, *options
        )

    def banner(browser):
        with opened(browser, out.with_suffix(".html").as_uri()) as page:
            colour = page.locator(".headline strong").evaluate("it => getComputedStyle(it).color")
            return colour, "[set]" in page.inner_text("body")

    rejected = run(rng.permutation(levels))
    assert (rejected.status, out.exists(), "To use it" in rejected.out) == (1, False, False)
    result = json.loads(run(1 + rng.random(levels.shape), "--json").out)
    assert (result["verdict"], result["calibration"]) == ("reject", None)
    with chromium() as browser:
        assert banner(browser) == (RED, False)
        trusted = run(levels)
        assert banner(browser) == (GREEN, True)
    assert (trusted.status, out.exists(), trusted.out[:14]) == (0, True, "Verdict: trust")
    error, ratio, repeats = re.search(
        r"to (\S+)%, (\S+) times the repeatability of (\S+)%", trusted.out
    ).groups()
    assert f"{float(error) / float(repeats):.1f}" == ratio
    out.unlink()
    assert "never overwritten" in run(levels).err
