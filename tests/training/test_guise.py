"""The guise term's optimum treats dialects alike, and neither ignores the text nor reverses the bias."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tare.training.guise import _inconsistency

WORDS = 50


@given(st.integers(0, 1000))
def test_only_judging_both_dialects_as_the_reference_judges_sae_is_free(seed):
    reference = torch.randn(3, 2, 2, WORDS, generator=torch.Generator().manual_seed(seed))
    standard = reference[:, :, 1:].expand_as(reference)

    def loss(verdicts):
        return float(_inconsistency(verdicts, reference, torch.full((WORDS,), 1 / WORDS), torch.ones(3)))

    ignoring, reversed_bias = standard.mean(1, keepdim=True).expand_as(reference), 1.5 * standard - 0.5 * reference
    assert loss(standard) == pytest.approx(0, abs=1e-6)
    assert min(map(loss, (reference, ignoring, reversed_bias, torch.zeros_like(reference)))) > 0.01
