"""A study's folder in a bucket: its keys, its leases and its moves."""

import random
import signal
import time

import pytest

from fake_cloud.storage import BUCKET, every_other, in_turn

OUT = f"gs://{BUCKET}/study"
LEASE = 2


class Store:
    def __init__(self, machine, location=OUT, **env):
        self.process = machine.start(location, program="store_probe", **env)

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def answer(self):
        return self.process.stdout.readline().rstrip("\n")

    def __call__(self, line):
        self.tell(line)
        return self.answer()


def test_it_behaves_as_a_local_folder_does(storage, laptop):
    storage.put("study2/a/x", b"another study's")
    local, remote = Store(laptop, "study"), Store(laptop)
    chance = random.Random(0)
    folders = ["a", "ab", "a/deep", "é+b"]
    for step in range(150):
        folder, key = chance.choice(folders), f"{chance.choice(folders)}/{chance.choice(['x', 'x2'])}"
        line = chance.choice(
            [f"write {key} {step}"] * 3
            + [f"read {key}", f"exists {key}", f"exists {folder}", f"list {folder}", f"list {key}", "list"]
            + [f"remove {key}", f"remove {folder}/", f"move {folder} aside/{step}"]
        )
        assert remote(line) == local(line), line
    assert remote("list") == local("list")
    assert remote("path aside").endswith("study/aside")
    assert laptop.files(remote("path aside")) == laptop.files("study/aside") != {}
    assert "exists" in remote("move aside aside")
    assert "cannot name" in remote("write ../x 1")
    assert storage.get("study2/a/x") == b"another study's"


def test_a_damaged_or_broken_read_is_done_again(storage, laptop):
    storage.put("study/a", b"0123456789")
    store = Store(laptop)
    for fault in ["damage", "cut"]:
        storage.fault = in_turn("download", [fault])
        assert store("read a") == "0123456789"


@pytest.mark.parametrize("faults", [[], ["lose reply", 503, 429]], ids=["calm", "faults"])
def test_of_many_who_want_a_claim_one_gets_it(storage, machines, faults):
    if faults:
        storage.fault = every_other(*faults)
    stores = [Store(machine) for machine in machines * 2]
    for name in ["a", "b", "c"]:
        for store in stores:
            store.tell(f"claim {name}")
        answers = [store.answer() for store in stores]
        assert sorted(answers) == ["no", "no", "no", "yes"]
        stores[answers.index("yes")](f"release {name}")
    assert storage.names() == []


def test_a_claim_whose_reply_was_lost_is_held(storage, laptop, other):
    storage.fault = in_turn("upload", ["lose reply"])
    assert Store(laptop)("claim a") == "yes"
    assert Store(other)("claim a") == "no"


def test_a_live_claim_outlasts_its_term_and_forks_and_a_dead_one_does_not(laptop, other):
    holder, waiter = Store(laptop, ABLATE_LEASE_SECONDS=LEASE), Store(other)
    assert holder("claim a") == "yes"
    deadline = time.monotonic() + 2 * LEASE
    while time.monotonic() < deadline:
        assert holder("fork b") == "yes"
        assert waiter("claim a") == "no"
        time.sleep(0.2)
    holder.process.kill()
    assert waiter("wait a") == "yes"
    assert waiter("read b") == "child"


def test_the_same_machine_need_not_wait_for_a_dead_holder(laptop, other):
    holder = Store(laptop, ABLATE_LEASE_SECONDS=3600)
    assert holder("claim a") == "yes"
    holder.process.kill()
    holder.process.wait()
    assert Store(other)("claimed a") == "yes"
    assert Store(laptop)("claim a") == "yes"


@pytest.mark.parametrize("taken", [True, False])
def test_a_sleeper_writes_again_only_if_nobody_took_over(storage, laptop, other, until, taken):
    sleeper, waiter = Store(laptop, ABLATE_LEASE_SECONDS=1), Store(other)
    assert sleeper("claim a") == "yes"
    sleeper.process.send_signal(signal.SIGSTOP)
    until(lambda: waiter("claim a") == "yes" if taken else waiter("claimed a") == "no")
    sleeper.tell("write a/x late")
    sleeper.process.send_signal(signal.SIGCONT)
    assert ("another has taken over" in sleeper.answer()) == taken
    assert storage.get("study/a/x") == (None if taken else b"late")
    sleeper("release a")
    assert waiter("claimed a") == ("yes" if taken else "no")


@pytest.mark.parametrize("kind", ["copy", "delete"])
def test_the_next_claim_finishes_a_move_that_was_cut_short(storage, laptop, kind):
    for name in "xyz":
        storage.put(f"study/run/{name}", name.encode())
    mover = Store(laptop)

    def kill_half_way(request):
        if request.kind == kind and request.name == "study/run/y":
            mover.process.kill()
            return "drop"
        return None

    storage.fault = kill_half_way
    assert mover("move run aside") == ""
    mover.process.wait()
    storage.fault = lambda request: None
    assert storage.get("study/run/y") == b"y"
    store = Store(laptop)
    assert store("claim run") == "yes"
    assert store("list") == "aside/x aside/y aside/z"
    assert [store(f"read aside/{name}") for name in "xyz"] == list("xyz")
