"""The training step of a small model under torch.compile, with CUDA graphs on a GPU."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_common import JOB, time_steps
from torch_model import Classifier, config_of, read_examples


def main() -> None:
    model = Classifier(JOB["model"])
    train = read_examples(JOB["model"], JOB["train"])
    if train.lengths.min() != config_of(JOB["model"])["max_length"]:
        raise SystemExit("the rows are not all full")

    def loss_of(ids: Tensor, _mask: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(model(ids, None), labels)

    batches = [train.batch(rows) for rows in torch.arange(len(train)).split(JOB["batch_size"])]
    time_steps(model, loss_of, batches, compiled=True)


if __name__ == "__main__":
    main()
