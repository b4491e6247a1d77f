import os
import resource
import signal
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pytest
from hub_server import FILES, MODEL, NEW, OLD, WEIGHTS, Hub, checksum

TOKEN = "hf_notARealToken"
BIG = "model.safetensors"
BUSY = (503, {"Retry-After": 0})


@pytest.fixture
def hub():
    stand_in = Hub()
    yield stand_in
    stand_in.close()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home/hub"


@pytest.fixture
def fetch(bin_dir, hub, tmp_path):
    """Runs the probe. The result has `commit`, and `files` with each file's path or "absent"."""

    def run(*names, model=MODEL, revision="", status=0, preexec_fn=None, **env):
        env = {"HF_HOME": str(tmp_path / "home"), "HF_ENDPOINT": hub.front.url + "/", "ABLATE_LOG": "debug"} | env
        command = [bin_dir / "hub_probe", model, revision, *names]
        result = subprocess.run(
            command, env=env, cwd=tmp_path, capture_output=True, text=True, check=False, preexec_fn=preexec_fn
        )
        assert result.returncode == status, result.stderr
        assert TOKEN not in result.stderr
        assert "secret" not in result.stderr
        result.commit, *result.files = result.stdout.splitlines() or [None]
        return result

    return run


def contents(result):
    return [Path(path).read_bytes() for path in result.files]


def assert_sound(cache):
    assert huggingface_hub.scan_cache_dir(cache).warnings == []
    for path in cache.glob("*/snapshots/*/model.safetensors"):
        assert path.read_bytes() == WEIGHTS


def cut_after(count):
    return lambda handler: handler.send_range(WEIGHTS, cut=count)


def incomplete_file(cache):
    return cache / "models--owner--model/blobs" / f"{checksum(BIG, WEIGHTS)}.incomplete"


@pytest.mark.parametrize(("model", "revision"), [(MODEL, "main"), ("legacy", "refs/pr/1"), (MODEL, NEW)])
def test_each_library_uses_what_the_other_cached(fetch, hub, cache, tmp_path, model, revision):
    ours = fetch(*FILES, "missing", model=model, revision=revision)
    assert_sound(cache)
    for name, path in zip(FILES, ours.files, strict=False):
        assert huggingface_hub.try_to_load_from_cache(model, name, cache, revision) == path
        assert Path(path).read_bytes() == hub.commits[ours.commit][name]
    assert huggingface_hub.try_to_load_from_cache(model, "missing", cache, revision) is huggingface_hub._CACHED_NO_EXIST

    options = {"revision": revision, "cache_dir": tmp_path / "theirs", "endpoint": hub.front.url, "token": False}
    theirs = [huggingface_hub.hf_hub_download(model, name, **options) for name in FILES]
    with pytest.raises(huggingface_hub.errors.EntryNotFoundError):
        huggingface_hub.hf_hub_download(model, "missing", **options)
    hub.requests.clear()
    again = fetch(*FILES, "missing", model=model, revision=revision, HF_HUB_CACHE=str(tmp_path / "theirs"))
    assert again.files == [*theirs, "absent"]
    assert all(method == "HEAD" and path.endswith("/config.json") for method, path, *_ in hub.requests)
    assert [os.readlink(path) for path in theirs] == [os.readlink(path) for path in ours.files[:-1]]


@pytest.mark.parametrize("bare", [False, True])
def test_a_cached_model_costs_one_request_and_a_cached_commit_none(fetch, hub, bare):
    hub.bare = bare
    first = fetch(BIG, "missing")
    hub.requests.clear()
    assert fetch(BIG, "missing").files == first.files
    assert len(hub.requests) == 1
    assert fetch(BIG, "missing", revision=OLD).files == first.files
    offline = fetch(BIG, "missing", HF_HUB_OFFLINE="true")
    assert (offline.files, offline.stderr, len(hub.requests)) == (first.files, "", 1)


def test_a_proxys_404_is_not_believed_for_ever(fetch, hub, cache):
    hub.bare = True
    assert fetch("late").files == ["absent"]
    assert huggingface_hub.try_to_load_from_cache(MODEL, "late", cache) is None
    hub.commits[OLD] = FILES | {"late": b"here"}
    [marker] = cache.glob("*/.no_exist/*/late")
    os.utime(marker, (0, 0))
    assert contents(fetch("late")) == [b"here"]


def test_a_moved_branch_is_followed_and_unchanged_files_are_kept(fetch, hub):
    fetch(BIG)
    hub.refs["main"] = NEW
    result = fetch("config.json", BIG)
    assert (result.commit, contents(result), hub.downloads()) == (NEW, [b'{"new": 1}', WEIGHTS], [None])
    assert fetch(HF_HUB_OFFLINE="1").commit == NEW


def test_asking_downloads_nothing(fetch, hub):
    assert fetch("?" + BIG, "?missing").files == ["present", "absent"]
    assert hub.downloads() == []


@pytest.mark.parametrize("refusal", [None, BUSY, (401, {"X-Error-Code": "GatedRepo"}), (404, {}), (200, {})])
def test_the_cache_serves_when_the_hub_does_not(fetch, hub, refusal):
    first = fetch(BIG)
    hub.refusal = lambda _: refusal
    if not refusal:
        hub.close()
    result = fetch(BIG, "empty")
    assert result.files == [*first.files, "absent"]
    assert "using the cached copy" in result.stderr
    assert "empty is not cached" in result.stderr
    assert "with the hub in reach" in fetch("!empty", status=2).stderr


def test_an_outage_half_way_is_not_taken_for_a_missing_file(fetch, hub):
    fetch()
    hub.refusal = lambda request: BUSY if request.path.endswith(BIG) else None
    assert "cannot reach the hub" in fetch(BIG, status=1).stderr


def test_the_rate_limit_says_how_long_to_wait(fetch, hub):
    limits = [(429, {"RateLimit": '"api";r=0;t=1', "RateLimit-Policy": '"fixed window";"api";q=500;w=300'})]
    hub.refusal = lambda _: limits.pop() if limits else None
    result = fetch(BIG)
    assert "HTTP status 429; trying again in 1" in result.stderr and contents(result) == [WEIGHTS]


def test_a_file_that_the_hub_does_not_serve_by_plain_http_is_refused_at_once(fetch, hub):
    headers = {"Location": hub.storage.url, "X-Linked-Etag": f'"{checksum(BIG, WEIGHTS)}"', "X-Repo-Commit": OLD}
    huge = (302, headers | {"X-Linked-Size": 50 * 10**9 + 1})
    hub.refusal = lambda request: huge if request.path.endswith(BIG) else None
    assert "hf download" in fetch(BIG, status=2).stderr and hub.downloads() == []


def test_a_broken_transfer_resumes_now_and_in_the_next_process(fetch, hub, cache):
    hub.faults = [cut_after(1000)] + [lambda handler: handler.answer(*BUSY)] * 5
    assert "run the same command again to resume" in fetch(BIG, status=1).stderr
    assert_sound(cache)
    hub.requests.clear()
    hub.faults = [cut_after(500)]
    assert contents(fetch(BIG)) == [WEIGHTS]
    assert hub.downloads() == ["bytes=1000-", "bytes=1500-"]
    assert not incomplete_file(cache).exists()


def test_a_server_may_ignore_the_range(fetch, hub, cache):
    fetch()
    incomplete_file(cache).write_bytes(WEIGHTS[:1000])
    hub.faults = [lambda handler: handler.answer(200, {}, WEIGHTS)]
    assert contents(fetch(BIG)) == [WEIGHTS]
    assert len(hub.downloads()) == 1


@pytest.mark.parametrize("leftover", [b"wrong", WEIGHTS + b"more", WEIGHTS], ids=["wrong", "long", "whole"])
def test_any_leftover_ends_in_the_right_file(fetch, cache, leftover):
    fetch()
    incomplete_file(cache).write_bytes(leftover)
    assert contents(fetch(BIG)) == [WEIGHTS]


@pytest.mark.parametrize(
    ("body", "message"), [(WEIGHTS[::-1], "checksum"), (WEIGHTS * 2, "more bytes")], ids=["corrupt", "long"]
)
def test_wrong_content_never_enters_the_cache(fetch, hub, cache, body, message):
    hub.faults = [lambda handler: handler.answer(200, {}, body)]
    assert message in fetch(BIG, status=1).stderr
    assert_sound(cache)
    assert contents(fetch(BIG)) == [WEIGHTS]


def test_a_full_disk_keeps_what_has_come(fetch, hub, cache):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "free some disk space" in fetch(BIG, status=1, preexec_fn=limit).stderr
    assert_sound(cache)
    assert contents(fetch(BIG)) == [WEIGHTS]
    assert hub.downloads()[-1] == "bytes=4096-"


def test_a_damaged_cache_is_repaired(fetch):
    pointer = Path(fetch(BIG).files[0])
    pointer.resolve().unlink()
    assert contents(fetch(BIG)) == [WEIGHTS]
    pointer.write_bytes(b"damaged")
    pointer.unlink()
    assert contents(fetch(BIG)) == [WEIGHTS]


def test_processes_share_one_download(fetch, hub):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: contents(fetch(BIG)), range(4))) == [[WEIGHTS]] * 4
    assert hub.downloads() == [None]


@pytest.mark.parametrize("in_file", [False, True])
def test_the_token_goes_to_the_hub_alone(fetch, hub, tmp_path, in_file):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/token").write_text(TOKEN + "\n" if in_file else "outranked")
    fetch(BIG, model="legacy", HF_TOKEN="" if in_file else TOKEN)
    seen = {(on_hub, headers["Authorization"]) for *_, on_hub, headers in hub.requests}
    assert seen == {(True, f"Bearer {TOKEN}"), (False, None)}


@pytest.mark.parametrize(("status", "token", "advice"), [(401, "", "set HF_TOKEN"), (403, TOKEN, "may read it")])
def test_a_gated_model_says_what_to_do(fetch, hub, cache, status, token, advice):
    hub.refusal = lambda _: (status, {"X-Error-Code": "GatedRepo"})
    message = fetch(BIG, status=2, HF_TOKEN=token).stderr
    assert "is gated; accept its terms" in message
    assert advice in message
    assert not cache.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "owner/modle"}, "no such model"),
        ({"revision": "v9"}, "no revision 'v9'"),
        ({"revision": "../x"}, "not a revision"),
        ({"model": "./models/mine"}, "no such folder"),
        ({"model": "owner--model"}, "no such folder"),
        ({"model": ".", "revision": "main"}, "a folder has no revisions"),
        ({"HF_HUB_OFFLINE": "1"}, "HF_HUB_OFFLINE is set"),
        ({"HF_ENDPOINT": "file:///tmp"}, "HF_ENDPOINT is not an address"),
        ({"HF_TOKEN": TOKEN + "\r\nX: y"}, "copy it again"),
    ],
)
def test_wrong_input_is_named_and_leaves_nothing(fetch, cache, options, message):
    assert message in fetch(status=2, **options).stderr
    assert not cache.exists()


@pytest.mark.parametrize("header", ["ETag", "X-Repo-Commit"])
def test_the_servers_names_stay_in_the_cache(fetch, hub, tmp_path, header):
    hub.overrides = {header: "../../../../outside"}
    assert "check HF_ENDPOINT" in fetch(status=1).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("model", [MODEL, "."])
def test_file_names_stay_in_the_model(fetch, tmp_path, model):
    for name in ["../x", "a/../../x", str(tmp_path / "x")]:
        assert "outside the model's folder" in fetch(name, model=model, status=2).stderr


def test_a_folder_wins_over_the_hub(fetch, hub, tmp_path):
    (tmp_path / MODEL).mkdir(parents=True)
    (tmp_path / MODEL / "config.json").touch()
    result = fetch("config.json", "missing")
    assert (result.commit, result.files, hub.requests) == ("", [f"{MODEL}/config.json", "absent"], [])


def test_https_trusts_only_the_named_certificates_and_never_falls_to_http(fetch, hub, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    hub.front.socket = context.wrap_socket(hub.front.socket, server_side=True)
    endpoint = hub.front.url.replace("http:", "https:")
    assert "SSL_CERT_FILE" in fetch(status=1, HF_ENDPOINT=endpoint).stderr
    assert hub.requests == []
    assert contents(fetch("config.json", HF_ENDPOINT=endpoint, CURL_CA_BUNDLE=str(certificate))) == [b"{}"]
    assert "unsafe" in fetch(BIG, status=1, HF_ENDPOINT=endpoint, SSL_CERT_FILE=str(certificate)).stderr
    assert hub.downloads() == []


def test_the_real_hub(bin_dir, tmp_path):
    model, name = "bert-base-uncased", "vocab.txt"
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path / "ours")}
    lines = subprocess.check_output([bin_dir / "hub_probe", model, "", name], env=env, cwd=tmp_path, text=True)
    commit, ours = lines.splitlines()
    theirs = Path(huggingface_hub.hf_hub_download(model, name, cache_dir=tmp_path / "theirs"))
    assert (commit, Path(ours).read_bytes()) == (theirs.parent.name, theirs.read_bytes())
