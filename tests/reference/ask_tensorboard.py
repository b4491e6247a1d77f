"""ask_tensorboard.py FOLDER: starts TensorBoard on a study, and prints what its pages would be given.

Run it in a network namespace of its own.
"""

import json
import sys
import time
import urllib.request
from pathlib import Path

from tensorboard import program

sys.path.append(str(Path(__file__).parents[2]))
from fake_cloud.network import raise_loopback

RUN = "runs/baseline/seed-0"

raise_loopback()
board = program.TensorBoard()
board.configure(logdir=sys.argv[1], host="127.0.0.1", port=0)
address = board.launch()


def ask(route, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    with opener.open(urllib.request.Request(f"{address}data/plugin/{route}", data, headers)) as reply:
        return json.load(reply)


# It loads in the background. A run's test scores come last.
deadline = time.monotonic() + 120
while sum("test/loss" in tags for tags in ask("scalars/tags").values()) < len(
    list(Path(sys.argv[1]).rglob("result.json"))
):
    assert time.monotonic() < deadline
    time.sleep(0.1)
request = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10, "aggregationType": "AGGREGATION_AVG"}
answers = {
    "loss": ask(f"scalars/scalars?run={RUN}&tag=train/loss"),
    "histograms": ask(f"histograms/histograms?run={RUN}&tag=gradients/head.output.weight"),
    "groups": ask("hparams/session_groups", request)["sessionGroups"],
}
print(json.dumps(answers))
