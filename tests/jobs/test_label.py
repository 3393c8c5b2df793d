import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tare
from support import data
from tare.evaluation.selection import extremes


@pytest.fixture
def samples():
    table = pd.DataFrame(data.scored(1200, pay=2.0))
    table["prompt"] = "question " + table.prompt_id.astype(str)
    table["response"] = [f"{row:04}".ljust(length, "x") for row, length in enumerate(table.length)]
    table.to_parquet("samples.parquet")
    return table


@pytest.mark.parametrize(("method", "alpha"), [("none", 0), ("penalty", 0.001)])
def test_pairs_are_each_prompts_best_and_worst(samples, method, alpha):
    value = (samples.reward - alpha * samples.length).groupby(samples.prompt_id)
    found = tare.label("samples.parquet", method=method).rows.to_pandas()
    assert list(found.chosen) == list(samples.response[value.idxmax()])
    assert list(found.rejected) == list(samples.response[value.idxmin()])


def test_calibrated_labels_close_the_length_gap_and_follow_the_truth(samples):
    raw, calibrated = (tare.label("samples.parquet", method=m).rows.to_pandas() for m in ("none", "auto"))
    gaps = [(own.chosen_length - own.rejected_length).mean() for own in (raw, calibrated)]
    assert abs(gaps[1]) < 0.1 * gaps[0]
    best = tare.label("samples.parquet", select="best").rows.to_pandas()
    assert list(best.response) == list(calibrated.chosen)
    assert (best.truth.to_numpy() == samples.groupby("prompt_id").truth.max()).mean() > 0.85


def test_a_failed_or_tied_sample_is_never_a_label(samples):
    samples.loc[samples.prompt_id == 0, "reward"] = 1.0
    samples.loc[4:6, ["reward", "error"]] = None, "it timed out"
    samples.to_parquet("samples.parquet")
    result = tare.label("samples.parquet", method="none")
    assert len(result.rows) == 298
    assert list(pd.read_csv(f"{result.folder}/left_out.csv").prompt_id) == [0, 1]


def test_chat_pairs_are_in_trls_layout(samples):
    from trl.data_utils import is_conversational

    row = tare.label("samples.parquet", chat=True).rows.to_pylist()[0]
    assert all(is_conversational({name: row[name]}) for name in ("prompt", "chosen", "rejected"))


@given(st.lists(st.tuples(st.integers(0, 4), st.none() | st.floats(-9, 9)), min_size=1))
def test_extremes_agree_with_pandas(rows):
    table = pd.DataFrame(rows, columns=["group", "value"]).astype({"value": float})
    best, worst = extremes(table.group.to_numpy(), table.value.to_numpy())
    expected = table.dropna().groupby("group").value
    np.testing.assert_array_equal(table.value[best], expected.max())
    np.testing.assert_array_equal(table.value[worst], expected.min())
