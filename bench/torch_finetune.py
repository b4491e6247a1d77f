"""Fine-tunes BERT with one logit in Transformers: eager on a CPU, and compiled with CUDA graphs on a GPU."""

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor
from torch_common import DEVICE, JOB, Examples, read_rows, time_steps
from transformers import AutoModelForSequenceClassification, AutoTokenizer


def main() -> None:
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(
        JOB["model"],
        num_labels=1,
        num_hidden_layers=JOB["layers"],
        classifier_dropout=JOB["head_dropout"],
        attn_implementation="sdpa",
    )
    # ablate's head has hardly moved from its random start, and another draw would shift the first losses.
    with safe_open(JOB["head"], "pt") as file:
        model.classifier.load_state_dict({name: file.get_tensor(f"head.output.{name}") for name in ("weight", "bias")})
    model.to(DEVICE)

    rows = read_rows(JOB["train"])
    tokenizer = AutoTokenizer.from_pretrained(JOB["model"])
    ids = tokenizer([row["text"] for row in rows], truncation=True, max_length=JOB["max_length"])["input_ids"]
    train = Examples.of(ids, [row["label"] for row in rows])
    compiled = DEVICE.type == "cuda"
    # Nearly every batch has a full row, so the one static shape that suits the compiler best adds under 1% of work.
    length = train.ids.shape[1] if compiled else 0
    batches = [train.batch(rows, length) for rows in torch.arange(len(train)).split(JOB["batch_size"])]

    def loss_of(ids: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        logits = model(input_ids=ids, attention_mask=mask).logits
        return F.binary_cross_entropy_with_logits(logits[:, 0].float(), labels.float())

    time_steps(model, loss_of, batches, compiled)


if __name__ == "__main__":
    main()
