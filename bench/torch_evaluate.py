"""Scores weights that ablate trained with the peer's model, to show that the two are one model."""

import json

from torch_common import JOB
from torch_model import Classifier, read_examples

if __name__ == "__main__":
    model = Classifier(JOB["model"])
    model.load(JOB["model"])
    print(json.dumps(model.evaluate(read_examples(JOB["model"], JOB["data"]).by_length(128))))
