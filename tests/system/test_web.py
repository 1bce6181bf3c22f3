import datetime
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.project import OK, case, manifest
from support.server import Server


def certificate(project):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return project.write("own.pem", signed.public_bytes(pem)), project.write("own.key", secret)


def test_an_authority_in_the_systems_store_is_trusted(project):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(project))
    server = Server(lambda request: {"reply": "ok"}, context)
    suite = manifest(case("a", "x", OK), target={"http": f"https://localhost:{server.server_port}"})
    # OpenSSL takes the system's store from this variable. requests by itself does not.
    trusting = {"SSL_CERT_FILE": str(project.root / "own.pem"), "REQUESTS_CA_BUNDLE": None, "CURL_CA_BUNDLE": None}
    try:
        assert "certificate verify failed" in project.check(suite).run("a")["error"]
        assert project.check(suite, env=trusting).code == 0
        other_name = suite | {"target": {"http": f"https://127.0.0.1:{server.server_port}"}}
        assert project.check(other_name, env=trusting).code == 1
    finally:
        server.close()


def test_connections_share_one_reading_of_the_authorities(project):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(project))

    def answer(request):
        # A second reading would now trust nothing.
        project.write("own.pem", "not a certificate")
        return {"reply": "ok"}

    server = Server(answer, context)
    suite = manifest(case("a", "x", OK, repeat=3), target={"http": f"https://localhost:{server.server_port}"})
    try:
        result = project.check(suite, "--concurrency", "1", env={"REQUESTS_CA_BUNDLE": str(project.root / "own.pem")})
        assert result.code == 0 and len(result.cases["a"]["trials"]) == 3
    finally:
        server.close()
