"""Where the bucket, the data sets and the credentials come from."""

import base64
import json
import ssl
import subprocess

import pytest

from fake_cloud.storage import BUCKET

TOKEN = "not-a-real-token"
LOGIN = ".config/gcloud/application_default_credentials.json"


def addresses(machine, *args, **options):
    counts = json.loads(machine.run("data", "count", "--json", *args, **options).stdout)
    return [row["address"].removeprefix(f"gs://{BUCKET}") for row in counts["datasets"]]


@pytest.mark.parametrize(
    ("file", "env", "flags", "expected"),
    [
        (f"BUCKET_NAME={BUCKET}", {}, [], "/datasets"),
        (f"bucket_name=gs://{BUCKET}/\nBUCKET_DATRAIN=/a/b/", {}, [], "/a/b"),
        (f"BUCKET_NAME={BUCKET}\nBUCKET_DATRAIN=gs://${{BUCKET_NAME}}/a", {}, [], "/a"),
        (f"BUCKET_NAME=wrong\nBUCKET_DATRAIN=gs://{BUCKET}", {}, [], ""),
        ("BUCKET_NAME=wrong\nBUCKET_DATRAIN=gs://wrong/a", {"BUCKET_NAME": BUCKET}, [], "/a"),
        ("BUCKET_NAME=wrong\nBUCKET_DATRAIN=a", {"BUCKET_NAME": "wrong"}, ["--bucket-name", BUCKET], "/a"),
        ("BUCKET_DATRAIN=a", {"BUCKET_DATRAIN": "b"}, ["--bucket-name", BUCKET], "/b"),
        ("BUCKET_DATRAIN=a", {}, ["--bucket-name", f"gs://{BUCKET}/c"], "/c"),
    ],
)
def test_flags_beat_the_environment_which_beats_the_file(laptop, file, env, flags, expected):
    laptop.write({".env": file})
    assert addresses(laptop, "x", *flags, **env) == [f"{expected}/x"]


def test_data_sets_come_from_the_file_by_key_or_name(laptop):
    lines = [f"BUCKET_DATRAIN=gs://{BUCKET}", "DATASET_MOOD_NAME=dair-ai/emotion", "DATASET_2_NAME=café"]
    laptop.write({"elsewhere": "\r\n".join(lines).encode("utf-16")})
    laptop.env["ABLATE_DOTENV"] = "elsewhere"
    assert addresses(laptop) == ["/café", "/emotion"]
    assert addresses(laptop, DATASET_2_NAME="two", DATASET_3_NAME="hf://a/glue:sst2") == ["/emotion", "/glue", "/two"]
    for word in ["MOOD", "mood", "emotion", "dair-ai/emotion"]:
        assert addresses(laptop, "--datasets", word) == ["/emotion"]
    assert "would share" in laptop.run("data", "count", status=2, DATASET_3_NAME="another/emotion").stderr


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("", "pass --bucket-name, or set BUCKET_NAME"),
        ("API_KEY=secret\nBUCKET_NAME=My Bucket", ".env:2: BUCKET_NAME: "),
        ("BUCKET_NAME=$(echo secret)", ".env:1: BUCKET_NAME holds a command"),
        ("\nAPI_KEY secret", ".env:2: this line is not KEY=VALUE"),
        ("BUCKET_NAME=absent-bucket", "gs://absent-bucket: there is no such bucket"),
    ],
)
def test_bad_settings_are_named(laptop, file, message):
    laptop.write({".env": file})
    errors = laptop.run("data", "list", status=2, ABLATE_LOG="debug").stderr
    assert message in errors
    assert "secret" not in errors


@pytest.fixture
def guarded(storage, laptop):
    """The stand-in in Google's place, not as an emulator, so that credentials are sent. Gives the last of them."""
    del laptop.env["CLOUD_STORAGE_EMULATOR_ENDPOINT"]
    laptop.env |= {"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"{storage.url}/storage/v1/", "BUCKET_NAME": BUCKET}
    storage.authorize = lambda request: None if "authorization" in request.headers else 401

    def sent(**env):
        result = laptop.run("data", "count", ABLATE_LOG="debug", **env)
        token = storage.served("list")[-1].headers["authorization"].removeprefix("Bearer ")
        assert token not in result.stdout + result.stderr
        return token

    return sent


@pytest.fixture(scope="module")
def key():
    private = subprocess.check_output(["openssl", "genpkey", "-quiet", "-algorithm", "RSA"], text=True)
    return {"type": "service_account", "client_email": "a@example.com", "private_key_id": "1", "private_key": private}


def login_file(storage):
    secrets = dict.fromkeys(["client_id", "client_secret", "refresh_token"], "secret")
    return json.dumps({"type": "authorized_user", "token_uri": f"{storage.url}/token"} | secrets)


@pytest.mark.parametrize(
    "setting",
    ["SERVICE_ACCOUNT_JSON=~/key.json", "SERVICE_ACCOUNT_JSON='{}'", "GOOGLE_APPLICATION_CREDENTIALS=key.json"],
)
def test_a_service_account_signs_the_requests(storage, laptop, guarded, key, setting):
    laptop.write({"key.json": json.dumps(key), ".env": setting.format(json.dumps(key)), LOGIN: login_file(storage)})
    claims = json.loads(base64.urlsafe_b64decode(guarded().split(".")[1] + "=="))
    assert claims["iss"] == key["client_email"]


def test_a_login_beats_the_machines_own_account(storage, laptop, guarded):
    storage.tokens = {"computeMetadata": "machine", "token": TOKEN}
    assert guarded() == "machine"
    laptop.write({LOGIN: login_file(storage)})
    assert guarded() == TOKEN
    del storage.tokens["token"]
    errors = laptop.run("data", "count", status=2).stderr
    assert "gcloud auth application-default login" in errors
    assert "secret" not in errors


def test_without_credentials_only_public_buckets_can_be_read(storage, laptop, guarded):
    errors = laptop.run("data", "count", status=2).stderr
    assert "no Google credentials" in errors
    assert "SERVICE_ACCOUNT_JSON" in errors
    storage.authorize = lambda request: None
    storage.put("datasets/public/a", b"a")
    laptop.run("data", "download")
    assert laptop.files("data") == {"public/a": b"a"}


def test_bad_credentials_are_named_but_not_shown(storage, laptop, guarded, key):
    laptop.write({".env": "\nSERVICE_ACCOUNT_JSON=secret.json"})
    assert ".env:2: SERVICE_ACCOUNT_JSON names no file" in laptop.run("data", "count", status=2).stderr
    storage.authorize = lambda request: 403
    for content in ['{"secret', key | {"private_key": "secret"}, key | {"client_email": ["secret"]}, key]:
        laptop.write({"secret.json": content if isinstance(content, str) else json.dumps(content)})
        errors = laptop.run("data", "count", status=2, ABLATE_LOG="debug").stderr
        assert ".env:2: SERVICE_ACCOUNT_JSON" in errors
        assert "secret" not in errors
        assert key["private_key"][40:80] not in errors


def test_both_the_login_and_the_bucket_trust_the_named_certificates(storage, laptop, guarded):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout k -out c"
    subprocess.run(["openssl", *request.split()], cwd=laptop.home, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(laptop.home / "c", laptop.home / "k")
    url = f"https://{storage.listen(tls)}"
    laptop.env["CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"] = url
    assert "SSL_CERT_FILE" in laptop.run("data", "count", status=1, ABLATE_STORAGE_PATIENCE=1).stderr
    storage.tokens = {"token": TOKEN}
    laptop.write({LOGIN: login_file(storage).replace(storage.url, url)})
    assert guarded(SSL_CERT_FILE="c") == TOKEN


def test_an_emulator_gets_no_credentials(storage, laptop, key):
    laptop.write({"key.json": json.dumps(key), ".env": f"STORAGE_EMULATOR_HOST={storage.host}"})
    addresses(laptop, "--bucket-name", BUCKET, SERVICE_ACCOUNT_JSON="key.json", CLOUD_STORAGE_EMULATOR_ENDPOINT=None)
    assert [request.headers.get("authorization") for request in storage.requests] == [None]
