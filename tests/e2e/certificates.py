"""Certificates that the openssl command makes for a test."""

import subprocess


def issue(directory, name, issuer=None, is_authority=False):
    """Writes NAME.crt and NAME.key for localhost. With no issuer, it is a root authority."""
    is_authority |= not issuer
    signing = ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key"] if issuer else []
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-days", "2", "-subj", f"/CN={name}", "-keyout", f"{name}.key",
         "-out", f"{name}.crt", *signing, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1",
         "-addext", f"basicConstraints=critical,CA:{str(is_authority).upper()}",
         "-addext", "keyUsage=digitalSignature" + ",keyCertSign" * is_authority],
        cwd=directory, check=True, capture_output=True)


def ssl_config(directory, name, client_ca=None):
    """Returns the text of TensorFlow Serving's --ssl_config_file."""
    def quoted(file):
        return '"' + (directory / file).read_text().replace("\n", "\\n") + '"'
    clients = f"custom_ca: {quoted(client_ca + '.crt')} client_verify: true" if client_ca else ""
    return f"server_key: {quoted(name + '.key')} server_cert: {quoted(name + '.crt')} {clients}"


TLS = '[tls]\ncertificate_file = "server.crt"\nkey_file = "server.key"'
