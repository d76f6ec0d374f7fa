"""A client that has lost its certificate cannot reach its model, and stored replies must not hide that."""

import shutil
import ssl
import subprocess

import pytest

from support.loopback import LoopbackServer, QuietHandler
from support.project import doubles

AGENT = """
    import os, ssl, httpx2

    def agent(input):
        context = ssl.create_default_context(cafile=os.environ["PEM"])
        if os.environ["SHOWS"]:
            context.load_cert_chain(os.environ["PEM"])
        body = {"model": "small", "messages": [{"role": "user", "content": str(input)}]}
        httpx2.post(os.environ["URL"] + "/chat/completions", json=body, verify=context).raise_for_status()
        return str(2 * input)
"""


class Gateway(QuietHandler):
    def do_POST(self):
        self.server.requests.append(self.read_body())
        if self.connection.getpeercert():
            self.reply({"choices": [{"message": {"content": "Yes."}}]})
        else:
            self.send_error(400)


@pytest.mark.extended
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_client_without_its_certificate_gets_no_stored_reply(project, tmp_path_factory):
    pem = tmp_path_factory.mktemp("keys") / "both.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=gateway -keyout -"
    made = subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    pem.write_bytes(made.stdout)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    context.load_cert_chain(pem)
    context.verify_mode = ssl.CERT_OPTIONAL
    server = LoopbackServer(Gateway)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    project.suite(doubles(2), agent=AGENT)

    def run(shows):
        env = {"PEM": str(pem), "SHOWS": shows, "URL": f"https://127.0.0.1:{server.server_port}"}
        return project.pytest("--sealed-replies=kept", env=env).code, len(server.requests)

    with server.running():
        assert [run("yes"), run("yes"), run("")] == [(0, 2), (0, 2), (10, 4)]
