import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from ensprune._cli import main


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=refuse)

    def mistake(self):
        """Check that the command failed as a user's mistake should, and give the message."""
        assert (self.code, self.out) == (2, "")
        assert self.err.count("Error:") == 1
        assert "Traceback" not in self.err
        return self.err


@pytest.fixture
def cli(capsys, quick_compression):
    def call(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return call


def messy_table(rows, seed):
    """Numbers and text, both with empty cells; the label follows them, with some noise."""
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=rows), rng.choice(["red", "green", "blue"], rows)
    signal = size + 2 * (colour == "red") + rng.normal(scale=0.5, size=rows)
    table = pd.DataFrame({"size": size, "colour": colour, "noise": 1e4 * rng.random(rows)})
    table = table.mask(rng.random(table.shape) < 0.05)
    return table.assign(label=np.where(signal > 0.7, "yes", "no"))


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A folder with train.csv, val.csv, test.csv and a 20-tree model.joblib. Read only."""
    folder = tmp_path_factory.mktemp("files")
    for seed, name in enumerate(["train", "val", "test"]):
        messy_table(201, seed).to_csv(folder / f"{name}.csv", index=False)
    model = str(folder / "model.joblib")
    assert main(["train", str(folder / "train.csv"), "--members", "20", "-o", model]) == 0
    return folder
