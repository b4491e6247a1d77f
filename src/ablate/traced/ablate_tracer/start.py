"""What `python -c` is given. Standard input is a socket, which brings the other files of this folder."""

import sys

# A random.py in the working folder must not stand in for the standard one.
sys.path = [folder for folder in sys.path if folder]


def start() -> None:
    import ctypes
    import json
    import os
    import signal
    import types

    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The user's code can neither read nor write these by accident.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    sys.argv = ["ablate"]

    job = json.loads(requests.readline())
    package = sys.modules["ablate_tracer"] = types.ModuleType("ablate_tracer")
    package.__path__ = []
    try:
        for name, source in job["files"]:
            module = sys.modules[f"ablate_tracer.{name}"] = types.ModuleType(f"ablate_tracer.{name}")
            module.__package__ = "ablate_tracer"
            exec(compile(source, f"<ablate_tracer/{name}.py>", "exec"), vars(module))
    except Exception as error:
        version = getattr(sys.modules.get("torch"), "__version__", None)
        cause = f"its version {version} may be too old: {error}" if version else str(error)
        answers.write(" ".join(cause.split()).encode() + b"\n")
        answers.flush()
        return
    sys.modules["ablate_tracer.main"].answer_all(job, requests, answers)


if __name__ == "__main__":
    start()
