"""One set of items by lm-evaluation-harness, at the fastest of a few batch sizes."""

import json
import sys
import time
from pathlib import Path

from job import JOB
from lm_eval.models.huggingface import HFLM

sys.path.append(str(Path(__file__).parent.parent))
from lm_eval_tasks import SETS, first_rows, score  # noqa: E402

file, config, _ = SETS[JOB["set"]]
rows = first_rows(Path(JOB["folder"]) / file, JOB["count"])
dtype = "bfloat16" if JOB["precision"] == "bf16" else "float32"
lm = HFLM(JOB["model"], device=JOB["device"], dtype=dtype, batch_size=JOB["batch_sizes"][0])

seconds = {}
for size in JOB["batch_sizes"]:
    lm.batch_size_per_gpu = size
    started = time.monotonic()
    items = score(lm, config, rows)
    seconds[size] = time.monotonic() - started
best = min(seconds, key=lambda size: seconds[size])
print(json.dumps({"batch_size": best, "seconds": seconds[best], "items": items}))
