"""A real SMTP server."""

import contextlib
import json
import subprocess
import urllib.request

from helpers import is_listening, tool
from support.machine import wait_until

MAIL_HOST, PASSWORD = "127.0.0.9", "pa$s'w0rd"


@contextlib.contextmanager
def mailpit(cloud, laptop, port, *flags):
    """Gives a function that returns the messages. With no flags the server has no TLS."""
    certificate, key, users = cloud.programs / "mail.crt", laptop.home / "mail.key", laptop.home / "users"
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=mail"]
    request += ["-addext", f"subjectAltName=IP:{MAIL_HOST}", "-keyout", key, "-out", certificate]
    subprocess.run([tool("openssl"), *request], check=True, capture_output=True)
    users.write_text(f"me@example.org:{PASSWORD}\n")
    cloud.worker_env["SSL_CERT_FILE"] = "/opt/programs/mail.crt"
    laptop.env |= {"SSL_CERT_FILE": certificate, "SMTP_HOST": MAIL_HOST, "SMTP_PORT": port}
    laptop.env |= {"SMTP_USER": "me@example.org", "SMTP_PASSWORD": PASSWORD}
    command = [tool("mailpit"), "--disable-version-check", "--smtp-disable-rdns", "--smtp-auth-file", users]
    command += ["--smtp", f"{MAIL_HOST}:{port}", "--listen", f"{MAIL_HOST}:8025", "--database", laptop.home / "mail.db"]
    command += (
        [*flags, "--smtp-tls-cert", certificate, "--smtp-tls-key", key] if flags else ["--smtp-auth-allow-insecure"]
    )

    def get(path):
        with urllib.request.urlopen(f"http://{MAIL_HOST}:8025/api/v1/{path}") as reply:
            return json.load(reply)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(MAIL_HOST, port) and is_listening(MAIL_HOST, 8025))
            yield lambda: [get(f"message/{each['ID']}") for each in get("messages")["messages"]]
        finally:
            server.kill()
