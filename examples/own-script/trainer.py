"""A script that trains a small BERT with Transformers' Trainer. The params under `bert` go to its config, and those
under `trainer` to its TrainingArguments."""

import argparse
import csv
import json
from pathlib import Path
from typing import Any

from order_task import LENGTH, VOCABULARY, make_split
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    EvalPrediction,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)


class WriteCurves(TrainerCallback):
    """Optional: gives the learning curves, and the progress in `ablate status`."""

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        out = Path(args.output_dir)
        rows = [[log["step"], log.get("loss"), log.get("eval_accuracy")] for log in state.log_history]
        with (out / "metrics.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["step", "loss", "validation_accuracy"], *rows])
        (out / "progress.json").write_text(json.dumps({"step": state.global_step, "steps": state.max_steps}))


def examples(split: str) -> list[dict[str, Any]]:
    return [{"input_ids": tokens, "labels": label} for tokens, label in zip(*make_split(split), strict=True)]


def compute_metrics(result: EvalPrediction) -> dict[str, float]:
    logits: Any = result.predictions
    return {"accuracy": float((logits.argmax(1) == result.label_ids).mean())}


def last_whole_checkpoint(out: Path) -> str | None:
    """The Trainer writes its state last, so a checkpoint without it was cut short."""
    whole = [state.parent for state in out.glob("checkpoint-*/trainer_state.json")]
    return str(max(whole, key=lambda folder: int(folder.name.split("-")[1]))) if whole else None


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    params = json.loads(args.config.read_text())

    set_seed(args.seed)
    config = BertConfig(vocab_size=VOCABULARY, max_position_embeddings=LENGTH, **params["bert"])
    trainer = Trainer(
        model=BertForSequenceClassification(config),
        args=TrainingArguments(
            output_dir=str(args.out),
            seed=args.seed,
            eval_strategy="epoch",
            save_strategy="epoch",
            save_total_limit=1,
            logging_steps=16,
            per_device_eval_batch_size=256,
            report_to="none",
            **params["trainer"],
        ),
        train_dataset=examples("train"),
        eval_dataset=examples("validation"),
        compute_metrics=compute_metrics,
        callbacks=[WriteCurves()],
    )
    trainer.train(resume_from_checkpoint=last_whole_checkpoint(args.out))

    # These are named as in eval_accuracy and test_accuracy, and `tune` chooses by the first.
    scores = trainer.evaluate() | trainer.evaluate(examples("test"), metric_key_prefix="test")
    scores |= {"accuracy": scores["test_accuracy"], "parameters": trainer.get_num_trainable_parameters()}
    (args.out / "scores.json").write_text(json.dumps(scores))


if __name__ == "__main__":
    main()
