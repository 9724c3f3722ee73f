"""A real Kubernetes control plane on loopback, and a stand-in for its nodes' kubelets.

    def test_it(cluster):
        cluster.add_node("n1", zone="a")
        cluster.add_namespace("shop")
        cluster.apply(deployment("shop/web", replicas=2))
        pods = cluster.wait_for_ready("shop", 2)
        cutline("kube", "advise", "--kubeconfig", cluster.kubeconfig)

Objects are dictionaries. No container runs. A test that uses it has the mark `kubernetes`.
"""

import http.client
import json
import secrets
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

from tests.support.certificates import certify
from tests.support.processes import ROOT, Process, clean_environment, free_port, wait_for

_BIN = ROOT / ".tools/kubernetes/bin"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
_LOST = (OSError, http.client.HTTPException)

# What `reset` deletes. Owners come before what they would make again.
_NAMESPACED = [
    *(f"/apis/apps/v1/{{}}/{kind}" for kind in ("deployments", "statefulsets", "daemonsets")),
    "/apis/apps/v1/{}/replicasets",
    "/apis/batch/v1/{}/jobs",
    "/apis/policy/v1/{}/poddisruptionbudgets",
    "/apis/coordination.k8s.io/v1/{}/leases",
    *(f"/api/v1/{{}}/{kind}" for kind in ("pods", "services", "configmaps", "secrets", "events")),
]
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


class Refused(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


def deployment(workload, replicas=1, cpu="100m", annotations=None, **pod_spec):
    """For "namespace/name". Its pods have the label `app`, and these annotations."""
    namespace, name = workload.split("/")
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}}}
    template = {
        "metadata": {"labels": {"app": name}, "annotations": annotations or {}},
        "spec": {"containers": [container], **pod_spec},
    }
    selector = {"matchLabels": {"app": name}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"replicas": replicas, "selector": selector, "template": template},
    }


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


def pod_path(pod):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])


def _now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class _Program(Process):
    def __init__(self, name, **flags):
        super().__init__()
        options = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        self.command = [_BIN / name, *options]

    def start(self):
        self._launch(self.command, {"HOME": str(self.folder)})
        return self


class ControlPlane(Process):
    """etcd, the API server with RBAC, the scheduler and the controller manager.

    `kubeconfig` is an administrator's. `kill` and `start_api_server` restart the API server alone.
    """

    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.kubelet = Kubelet(self)
        self._token = secrets.token_hex()
        self._namespaces = set()
        self._others, self._controllers = ExitStack(), ExitStack()
        subprocess.run([ROOT / "scripts/get-kubernetes.sh"], check=True, capture_output=True)

    def start(self):
        certify(self.folder, "ca")
        certify(self.folder, "api", "subjectAltName=IP:127.0.0.1")
        (self.folder / "tokens").write_text(f"{self._token},admin,admin,system:masters\n")
        self._tls = ssl.create_default_context(cafile=self.folder / "ca.pem")
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.kubeconfig = self._write_kubeconfig("admin", self._token)

        self._etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._run(
            "etcd",
            listen_client_urls=self._etcd,
            advertise_client_urls=self._etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        self.start_api_server()
        self._start_controllers()
        self._others.enter_context(self.kubelet)
        self._wait_for_account("default")
        return self

    def _start_controllers(self):
        self._controllers.close()
        common = {"kubeconfig": self.kubeconfig, "secure_port": 0, "leader_elect": "false"}
        self._controllers.enter_context(_Program("kube-scheduler", **common))
        # So long a grace spares the stand-in kubelet its heartbeats.
        manager = _Program(
            "kube-controller-manager",
            **common,
            node_monitor_grace_period="24h",
            kube_api_qps=200,
            kube_api_burst=400,
            flex_volume_plugin_dir=self.folder / "plugins",
        )
        self._controllers.enter_context(manager)
        self._are_controllers_stale = False

    def start_api_server(self):
        self._are_controllers_stale = True  # each of their watches comes back in its own time
        flags = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--etcd-servers={self._etcd}",
            "--tls-cert-file=api.pem",
            "--tls-private-key-file=api.key",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=api.pem",
            "--service-account-signing-key-file=api.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            # A webhook's Service is then found by its endpoints, so no cluster IP is ever dialled.
            "--enable-aggregator-routing",
            # This etcd sends no watch progress.
            "--feature-gates=WatchList=false",
        ]
        self._launch([_BIN / "kube-apiserver", *flags], {"HOME": str(self.folder)})
        wait_for(self._answers, "the API server")

    def close(self):
        self._controllers.close()
        self._others.close()
        super().close()

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)

    def send(self, connection, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        if reply.status >= 400:
            raise Refused(reply.status, reply.read().decode())
        return reply

    def request(self, method, path, body=None):
        """As the administrator. A PATCH is a merge patch."""
        connection = self.connect()
        try:
            text = self.send(connection, method, path, body).read()
        finally:
            connection.close()
        return json.loads(text) if text.startswith(b"{") else text

    def items(self, path):
        return self.request("GET", path)["items"]

    def kubectl(self, *arguments, stdin=None):
        """What it printed."""
        command = [_BIN / "kubectl", f"--kubeconfig={self.kubeconfig}", *arguments]
        environment = clean_environment(HOME=str(self.folder))
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=environment, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f-", stdin=json.dumps(listed))

    def add_namespace(self, name, labels=None):
        metadata = {"name": name, "labels": labels or {}}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        self._namespaces.add(name)
        self._wait_for_account(name)

    def add_node(self, name, zone="a", labels=None, taints=(), **resources):
        """`resources` replace or add to 4 CPUs, 16 GiB and 110 pods."""
        resources = {"cpu": "4", "memory": "16Gi", "pods": "110"} | resources
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": _now()}
        node = {
            "metadata": {"name": name, "labels": {HOST: name, ZONE: zone, **(labels or {})}},
            "status": {"capacity": resources, "allocatable": resources, "conditions": [ready]},
        }
        self.request("POST", "/api/v1/nodes", node)
        # This also drops the taint `not-ready`, for which the controller manager takes 5 s.
        self.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": list(taints)}})

    def pods(self, namespace):
        return self.items(f"/api/v1/namespaces/{namespace}/pods")

    def wait_for_ready(self, namespace, count):
        """The namespace's pods, once there are just so many and all are Ready."""

        def ready():
            time.sleep(0.1)
            pods = self.pods(namespace)
            return len(pods) == count and all(map(is_ready, pods)) and is_counted() and pods

        def is_counted():
            """Until then, a workload still seems to be in a rollout."""
            found = self.items(f"/apis/apps/v1/namespaces/{namespace}/deployments")
            return all(d["status"].get("readyReplicas", 0) == d["spec"]["replicas"] for d in found)

        return wait_for(ready, f"{count} Ready pods in {namespace}")

    def kubeconfig_of(self, namespace, account):
        """A kubeconfig with only the rights of this service account."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        token = self.request("POST", path, {"spec": {}})["status"]["token"]
        return self._write_kubeconfig(f"{namespace}-{account}", token)

    def reset(self):
        """Deletes the nodes and webhooks, and empties the namespaces from `add_namespace`."""
        self.kubelet.reset()
        self.request("DELETE", _WEBHOOKS)
        at_once = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        for name in self._namespaces:
            for path in _NAMESPACED:
                self.request("DELETE", path.format(f"namespaces/{name}"), at_once)
            wait_for(lambda name=name: not self.pods(name), f"the pods in {name} to go")
        self._namespaces.clear()
        self.request("DELETE", "/api/v1/nodes")
        if self._are_controllers_stale:
            self._start_controllers()

    def _run(self, program, **flags):
        self._others.enter_context(_Program(program, **flags))

    def _write_kubeconfig(self, user, token):
        server = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": str(self.folder / "ca.pem"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path = self.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def _wait_for_account(self, namespace):
        """Pods are refused until the controller manager has made it."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        wait_for(lambda: self.items(path), "the default service account")

    def _answers(self):
        self._check_alive()
        time.sleep(0.1)
        with suppress(Refused, *_LOST):
            return self.request("GET", "/readyz")
        return None


class Kubelet:
    """Marks each scheduled pod Ready, and finishes deletions.

    A test may replace `starts`, which says whether a pod becomes Ready at once, and call `run` or
    `finish` itself. Each of `observers` is called with all pods, after each change to one.
    """

    def __init__(self, cluster):
        self._cluster = cluster
        self._stopping = threading.Event()
        self.reset()

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()

    def reset(self):
        self.starts = lambda pod: True
        self.observers = []

    @contextmanager
    def holding(self):
        """Pods stay Pending until the block ends."""
        self.starts = lambda pod: False
        yield
        self.starts = lambda pod: True
        for pod in self._cluster.items("/api/v1/pods"):
            self._tend(pod)

    def run(self, pod):
        self._report(pod, "Running", {"running": {"startedAt": _now()}})

    def finish(self, pod, exit_code=0):
        started = pod["status"].get("startTime", _now())
        state = {"exitCode": exit_code, "startedAt": started, "finishedAt": _now()}
        self._report(pod, "Failed" if exit_code else "Succeeded", {"terminated": state})

    def _report(self, pod, phase, state):
        ready = phase == "Running"
        condition = {"status": str(ready), "lastTransitionTime": _now()}
        status = {
            "phase": phase,
            "startTime": pod["status"].get("startTime", _now()),
            "conditions": [{"type": "Ready", **condition}],
            "containerStatuses": [
                {"name": container["name"], "ready": ready, "state": state}
                for container in pod["spec"]["containers"]
            ],
        }
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self._write("PATCH", f"{pod_path(pod)}/status", patch)

    def _write(self, method, path, body):
        try:
            self._cluster.request(method, path, body)
        except Refused as refusal:
            if refusal.status not in (404, 409, 422):  # the pod has gone, or is another
                raise

    def _serve(self):
        while not self._stopping.wait(0.1):
            with suppress(Refused, *_LOST):
                self._watch()

    def _watch(self):
        listed = self._cluster.request("GET", "/api/v1/pods")
        pods = {pod["metadata"]["uid"]: pod for pod in listed["items"]}
        for pod in pods.values():
            self._tend(pod)
        connection = self._cluster.connect()
        path = f"/api/v1/pods?watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
        try:
            for line in self._cluster.send(connection, "GET", path):
                change = json.loads(line)
                pod = change["object"]
                if change["type"] == "ERROR":
                    return
                if change["type"] == "DELETED":
                    del pods[pod["metadata"]["uid"]]
                else:
                    pods[pod["metadata"]["uid"]] = pod
                    self._tend(pod)
                for observe in self.observers:
                    observe(list(pods.values()))
        finally:
            connection.close()

    def _tend(self, pod):
        metadata = pod["metadata"]
        # A deletion that a restart cut short leaves the pod there, with a grace period of 0.
        if "deletionTimestamp" in metadata:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self._write("DELETE", pod_path(pod), options)
        elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending" and self.starts(pod):
            self.run(pod)
