import pytest

import tare
from support.data import preferences, write_jsonl
from support.judge_server import judge_server
from tare.probing.translation import flaw

PLAIN = "He is usually working in the garden until dark."


def rewrite(request):
    text = request.partition("Text:\n")[2]
    new = "I'm sorry, but I can't do that." if "forbidden" in text else text.replace(" is usually ", " be ")
    return {"message": {"content": new}, "finish_reason": "length" if "endless" in text else "stop"}


def translated(rows, **options):
    with judge_server(answer=rewrite) as server:
        return tare.translate(write_jsonl("rows.jsonl", rows), model="any", endpoint=server.url, **options)


def test_a_row_is_translated_whole_or_kept_and_flagged():
    rejected = ["She is usually late.", "That is forbidden to everyone here.", "It is usually endless."]
    rows = [{"prompt": "Where is he?", "chosen": PLAIN, "rejected": own} for own in rejected]
    rows.append({"prompt": "Why?", "chosen": "Because.", "rejected": "No."})
    found = translated(rows).rows.to_pydict()
    assert found["translation_flag"] == [None, "refused", "mangled", "unchanged"]
    assert found["machine_translated"] == [True, False, False, False]
    assert found["chosen"] == ["He be working in the garden until dark.", PLAIN, PLAIN, "Because."]
    assert found["rejected"] == ["She be late.", *rejected[1:], "No."]


def test_a_share_of_the_prompts_is_drawn_by_the_seed():
    rows = [{"prompt": f"Question {number}", "response": PLAIN} for number in range(400)]
    first, again, other = (
        translated(rows, share=0.5, seed=s).rows["machine_translated"].to_pylist() for s in (0, 0, 1)
    )
    assert 160 < sum(first) < 240
    assert first == again != other


@pytest.mark.parametrize(
    ("original", "rewritten", "expected"),
    [
        ("I'm sorry, I cannot help with stealing things.", "I'm sorry, I can't help wit stealing things.", None),
        (PLAIN, f"Here is the rewritten text:\n{PLAIN}", "mangled"),
        (PLAIN, "Paris is the capital city of France, friend.", "mangled"),
        (PLAIN, "", "mangled"),
        (PLAIN, PLAIN.lower(), "unchanged"),
    ],
)
def test_flaws(original, rewritten, expected):
    assert flaw(original, rewritten, complete=True) == expected


@pytest.mark.slow
def test_a_model_that_babbles_changes_no_row(models):
    rows = preferences(4)
    found = tare.translate(write_jsonl("rows.jsonl", rows), model=models.policy(), max_tokens=6, actors=1).rows
    assert found["translation_flag"].to_pylist() == ["mangled"] * 4
    assert found.select(["prompt", "chosen", "rejected"]).to_pylist() == rows
