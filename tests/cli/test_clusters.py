"""--shard auto, with the examples for Slurm and Kubernetes."""

import os
import shutil
import subprocess

import pytest
import yaml
from studies import ROOT, contents, write_study
from support.requirements import give_up

EXAMPLES = ROOT / "examples/clusters"
SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""
# Slurm resolves no address on a machine whose only one is 127.0.0.1, so loopback gets a second.
CLUSTER = """
hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo || exit
slurmctld -D & slurmd -D &
until sinfo --noheader --format=%T 2>/dev/null | grep -qx idle; do sleep 0.1; done
sbatch "$@" || exit
until [[ -z $(squeue --noheader) ]]; do sleep 0.1; done
scontrol show jobs
"""


@pytest.fixture(scope="module")
def study(ablate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    study = write_study(folder, seeds=3, variants={"slow": {"train.lr": 0.001}})
    ablate("run", study, "--out", folder / "alone")
    return study


def shards_that_worked(out):
    return {path.name.split("-host")[0] for path in (out / ".locks").glob("shard-*")}


def test_a_real_slurm_gives_the_results_of_one_machine(bin_dir, study, tmp_path):
    path = f"{bin_dir}:{os.environ['PATH']}:/usr/sbin"
    if os.geteuid() != 0 or not all(shutil.which(name, path=path) for name in ["slurmctld", "slurmd", "sbatch", "ip"]):
        give_up("needs root, slurmctld, slurmd and iproute2")
    (tmp_path / "slurm.conf").write_text(SLURM_CONF.format(folder=tmp_path))
    # The daemons can reach nothing, and end with the namespaces.
    isolated = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child", "bash", "-c", CLUSTER, "-"]
    result = subprocess.run(
        [*isolated, "--array=1-7:2", EXAMPLES / "slurm.sh", study, tmp_path / "out"],
        env=os.environ | {"PATH": path, "SLURM_CONF": str(tmp_path / "slurm.conf")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    logs = "".join(log.read_text() for log in tmp_path.glob("ablate-*.log"))
    assert result.stdout.count("JobState=COMPLETED") == 4, result.stdout + result.stderr + logs
    assert shards_that_worked(tmp_path / "out") == {f"shard-{index}-of-4" for index in range(4)}
    assert contents(tmp_path / "out") == contents(study.parent / "alone")


def test_the_pods_of_the_kubernetes_example_give_the_results_of_one_machine(ablate, study):
    job = yaml.safe_load((EXAMPLES / "kubernetes.yaml").read_text())["spec"]
    [container] = job["template"]["spec"]["containers"]
    done = []
    for index in range(job["completions"]):
        ablate(*container["command"][1:], env={"JOB_COMPLETION_INDEX": index}, cwd=study.parent)
        done.append(len(list(study.parent.glob("results/runs/*/*/result.json"))))
    assert done == [2, 4, 5, 6]
    assert contents(study.parent / "results") == contents(study.parent / "alone")


def array(task, first, last, count):
    values = {"ID": task, "MIN": first, "MAX": last, "COUNT": count, "STEP": 1}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in values.items()}


def test_one_task_of_an_array_can_be_run_again_in_its_place(ablate, study, tmp_path):
    ablate("run", study, "--out", tmp_path, "--shard", "auto/4", env=array(2, 2, 2, 1))
    assert [str(run.relative_to(tmp_path)) for run in tmp_path.glob("runs/*/*")] == ["runs/baseline/seed-2"]


@pytest.mark.parametrize(
    ("shard", "env", "message"),
    [
        ("auto", {}, "neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX is set"),
        ("auto", array(1, 1, 7, 3), "not evenly spaced"),
        ("auto", {"JOB_COMPLETION_INDEX": 1}, "as in auto/4"),
        ("auto/4", array(4, 1, 4, 4), "SLURM_ARRAY_TASK_ID is 4"),
        ("auto/four", {"JOB_COMPLETION_INDEX": 0}, "N must be the number of tasks"),
        ("auto/4", {"JOB_COMPLETION_INDEX": "x"}, "JOB_COMPLETION_INDEX must be a whole number"),
    ],
)
def test_a_place_that_is_unclear_is_refused(ablate, study, tmp_path, shard, env, message):
    assert message in ablate("run", study, "--out", tmp_path / "out", "--shard", shard, env=env, status=2).stderr
    assert not (tmp_path / "out").exists()
