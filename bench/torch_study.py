"""The emotion study in PyTorch. It is eager, because torch.compile costs a run this short more than it saves."""

import copy
import json
import math
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import torch
import torch.nn.functional as F
from torch_common import DEVICE, JOB, Updater, autocast
from torch_model import Classifier, read_examples


def test_accuracy(folder: str, seed: int, threads: int) -> float:
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    train, validation, test = (read_examples(folder, JOB[split]) for split in ("train", "validation", "test"))
    validation_batches = validation.by_length(128)
    model = Classifier(folder)
    updater = Updater(model, JOB["epochs"] * math.ceil(len(train) / JOB["batch_size"]))
    best_accuracy, best_weights = -1.0, None
    for _ in range(JOB["epochs"]):
        model.train()
        for rows in torch.randperm(len(train)).split(JOB["batch_size"]):
            ids, mask, labels = train.batch(rows)
            with autocast():
                loss = F.cross_entropy(model(ids, mask), labels)
            updater.step(loss)
        accuracy = model.evaluate(validation_batches)["accuracy"]
        if accuracy > best_accuracy:
            best_accuracy, best_weights = accuracy, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    return model.evaluate(test.by_length(128))["accuracy"]


def main() -> None:
    runs = [(folder, seed) for folder in JOB["models"] for seed in range(JOB["seeds"])]
    cores = len(os.sched_getaffinity(0))
    # A small model's ops are too short to share among cores, so runs go side by side, as ablate's do.
    workers = min(len(runs), JOB["workers"] or (cores if DEVICE.type == "cpu" else 1))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        results = [pool.submit(test_accuracy, *run, max(1, cores // workers)) for run in runs]
        print(json.dumps({"accuracies": [result.result() for result in results], "workers": workers}))


if __name__ == "__main__":
    main()
