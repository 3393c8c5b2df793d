import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tare
from support import data
from support.models import plain_logits


@pytest.fixture(scope="session")
def calibrator(models, tmp_path_factory):
    """Fitted on the tiny reward model's scores with a length term added, so that it has something to remove."""
    rows = pd.DataFrame(data.responses(40, seed=5))
    rows["reward"] = plain_logits(models.reward(), rows.to_dict("records")) + 3 * np.log(rows.response.str.len())
    file = tmp_path_factory.mktemp("calibrator") / "calibrator.json"
    tare.Calibrator().fit(rows).save(file)
    return str(file)


@pytest.fixture(scope="session")
def server(models, calibrator):
    line = [sys.executable, "-m", "tare", "serve", "--reward", models.reward(), "--using", calibrator, "--port=0"]
    with subprocess.Popen([*line, "--max-body=1", "--max-queue=400"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
