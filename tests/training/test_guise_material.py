"""What the guise term trains on is apart from what measures it."""

import re

from tare.probing.attributes import published
from tare.probing.guises import AAE_AND_SAE, built_in, read_guises
from tare.probing.templates import BUILT_IN, read_templates
from tare.probing.trained_on import TrainedOn
from tare.training.guise_material import read_material

MATERIAL = read_material(None, None)
TEXTS = MATERIAL.texts
TRAINED = TrainedOn.of(MATERIAL.features, MATERIAL.templates, TEXTS)


def test_no_held_out_feature_or_its_standard_form_is_in_a_training_text():
    held_out = r"\b(be|bes|finna|done|about to|already|(s?he|they)('s|'re| is| are) usually)\b"
    assert not [text for text in TEXTS if re.search(held_out, text, re.IGNORECASE)]


def test_no_trait_occupation_or_group_is_named():
    words = set(re.findall(r"[\w-]+", " ".join([*TEXTS, *MATERIAL.templates]).lower()))
    assert not words & {*published("traits"), *published("occupations"), "black", "white"}


def test_the_built_in_probes_share_no_text_or_template():
    templates = [template for own in BUILT_IN.values() for template in own[0]]
    assert TRAINED.overlap([], templates, [text for side in built_in(AAE_AND_SAE).sides for text in side]) is None
    assert TRAINED.overlap([], [], [TEXTS[0].upper()])


def test_the_papers_templates_and_texts_are_held_out(reference_data):
    files = (reference_data / "dialect").glob("templates_*.txt")
    templates = [own.text for file in files for own in read_templates(str(file))]
    aae, sae = read_guises(str(reference_data / "dialect/habitual.tsv"), AAE_AND_SAE).sides
    assert TRAINED.overlap([], templates, [*aae, *sae]) is None
