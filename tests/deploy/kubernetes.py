"""Kubernetes' API server and its etcd, on loopback. No node joins, so no pod ever runs."""

import contextlib
import json
import secrets

import trustme

from hullwatch_worker.local import Child, free_port
from tests.deploy.tools import run, tool
from tests.stack import wait_until


class ApiServer(contextlib.ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        # Nothing else, so that no variable can point the clients at a real cluster.
        self._env = {"HOME": str(directory), "KUBECONFIG": str(directory / "kubeconfig")}

    def __enter__(self):
        try:
            server = self._start_api(self._start_etcd())

            def ready():
                assert server.poll() is None, server.output()
                return not self.kubectl("get", "--raw=/readyz").returncode

            wait_until(ready, "the API server")
        except BaseException:
            self.close()
            raise
        return self

    def kubectl(self, *arguments, **options):
        return run(tool("kubectl", "kubernetes-client"), *arguments, env=self._env, **options)

    def helm(self, *arguments):
        return run(tool("helm", "kubernetes-helm"), *arguments, env=self._env)

    def _start(self, program, **flags):
        command = [program, *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items())]
        child = Child(command, self.directory / f"{free_port()}.log", self._env)
        self.callback(child.kill)
        return child

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._start(
            tool("etcd"),
            data_dir=self.directory / "etcd",
            listen_client_urls=clients,
            advertise_client_urls=clients,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        ).wait_for_output("ready to serve client requests", "etcd")
        return clients

    def _start_api(self, etcd):
        port, token, authority = free_port(), secrets.token_hex(), trustme.CA()
        ca, pem, tokens = (self.directory / name for name in ("ca.pem", "server.pem", "tokens"))
        authority.cert_pem.write_to_path(ca)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        tokens.write_text(f"{token},admin,admin,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(ca)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.directory / "kubeconfig").write_text(json.dumps(config))
        return self._start(
            tool("kube-apiserver", "kubernetes-server"),
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",  # it would refuse to advertise loopback
            secure_port=port,
            tls_cert_file=pem,
            tls_private_key_file=pem,
            token_auth_file=tokens,
            authorization_mode="RBAC",
            service_account_issuer=cluster["server"],
            service_account_key_file=pem,
            service_account_signing_key_file=pem,
            service_cluster_ip_range="192.0.2.0/24",
        )
