"""The controller, a move at a time. `web` calls `api`, which has one replica in the wrong zone."""

import json
import time
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.controller import LEASE, Audit, Controller, Installation, workload_of
from tests.support.kubernetes import HOST, deployment, is_ready, pod_path
from tests.support.processes import wait_for

pytestmark = pytest.mark.kubernetes

TRAFFIC = "from,to,bytes_per_second\nsite/web,site/api,1e6\n"
LEDGER = "/api/v1/namespaces/cutline/configmaps/cutline"


def dying_at(method):
    """A prelude that kills the controller as it calls the method, as `kill -9` does."""
    module, kind, name = method.split(".")
    return f"""
import os
from cutline.kube.control.{module} import {kind}
{kind}.{name} = lambda *_, **__: os.kill(os.getpid(), 9)
"""


class Site:
    def __init__(self, cluster, command, traffic, stack):
        self.cluster, self.command, self.traffic, self.stack = cluster, command, traffic, stack

    def build(self, *options, replicas=2, moves="enabled", kind="Deployment"):
        """The first replica of `api` starts on b1, and any other on a1."""
        cluster = self.cluster
        cluster.add_namespace("site")
        api = deployment("site/api", 1)
        api["kind"], api["metadata"]["labels"] = kind, {"cutline/moves": moves}
        cluster.add_node("b1", zone="b")
        cluster.apply(api)
        [self.stray] = cluster.wait_for_ready("site", 1)
        self.cordon("b1")
        cluster.add_node("a1", zone="a")
        cluster.apply(deployment("site/web", 2, nodeSelector={HOST: "a1"}))
        cluster.wait_for_ready("site", 3)  # the scheduler has seen a1, and so the cordon before it
        api["spec"]["replicas"] = replicas
        cluster.apply(api)
        cluster.wait_for_ready("site", replicas + 2)
        self.cordon("b1", False)
        self.installation = Installation(cluster, self.command, *options)
        self.daemon = self.stack.enter_context(self.installation.daemon())
        self.audit = Audit(cluster, "site")

    def controller(self, *flags, daemon=None, prelude=""):
        flags = f"--traffic={self.traffic}", "--no-keep-spread", *flags
        process = Controller(self.installation, daemon or self.daemon, *flags, prelude=prelude)
        return self.stack.enter_context(process)

    def cordon(self, node, is_closed=True):
        self.cluster.request(
            "PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": is_closed}}
        )

    def api(self):
        return [pod for pod in self.cluster.pods("site") if workload_of(pod) == "api"]

    def homes(self):
        return sorted(pod["spec"].get("nodeName", "") for pod in self.api())

    def ledger(self):
        stored = self.cluster.request("GET", LEDGER).get("data", {}).get("ledger.json")
        return json.loads(stored) if stored else {"moves": {}, "misses": {}}

    def lease(self):
        return self.cluster.request("GET", LEASE)["spec"]

    def events(self):
        found = self.cluster.items("/api/v1/namespaces/site/events")
        return {e["reason"]: e for e in found if e["source"].get("component") == "cutline"}

    def explains(self, controller, words, pod=None):
        key = f"site/{(pod or self.stray)['metadata']['name']}"

        def answers():
            time.sleep(0.1)
            return words in self.command("kube", "explain", key, "--http", controller.address).out

        wait_for(answers, words)

    @contextmanager
    def slow_start(self):
        """Gives the replacement once it is scheduled. It becomes Ready when the block ends."""

        def waiting():
            return next((p for p in self.api() if "nodeName" in p["spec"] and is_new(p)), None)

        def is_new(pod):
            return pod["status"]["phase"] == "Pending"

        with self.cluster.kubelet.holding():
            yield lambda: wait_for(waiting, "the replacement")

    def check_moved_once(self, replicas=2):
        self.cluster.wait_for_ready("site", replicas + 2)
        wait_for(lambda: not self.ledger()["moves"], "the move to end")
        names = {f"site/{pod['metadata']['name']}" for pod in self.cluster.pods("site")}
        wait_for(lambda: self.daemon.assignment().keys() == names, "the daemon to hear")
        status = self.daemon.until(lambda status: status["total_weight"])
        assert self.homes() == ["a1"] * replicas
        assert list(self.audit.evicted) == [self.stray["metadata"]["uid"]]
        assert all(pod["metadata"]["ownerReferences"] for pod in self.api())
        assert self.audit.fewest_ready == {"api": max(1, replicas - 1), "web": 2}
        assert (status["bill"]["moves"], status["cost"], status["rejected"]) == (1, 0, 0)


@pytest.fixture
def site(cluster, command, write):
    traffic = write(TRAFFIC, "traffic.csv")
    with ExitStack() as stack:
        yield Site(cluster, command, traffic, stack)


def test_in_shadow_it_only_says_what_it_would_do(site):
    site.build(moves="")
    controller = site.controller()
    site.explains(controller, "would move to a1")
    controller.until("remote_traffic actual")
    wait_for(lambda: controller.metrics()["remote_traffic shadow"] == 0)
    assert controller.metrics()["remote_traffic actual"] == 500_000
    assert (site.homes(), site.audit.evicted) == (["a1", "b1"], {})
    assert site.command("kube", "explain", "site/none", "--http", controller.address).code == 1
    assert controller.stop() == 0
    assert "holderIdentity" not in site.lease()


def test_a_pod_moves_only_when_all_allows_it(site, write):
    site.build("--act", moves="")
    cluster, api = site.cluster, "/apis/apps/v1/namespaces/site/deployments/api"
    cluster.kubectl("-nsite", "create", "pdb", "api", "--selector=app=api", "--min-available=2")
    cluster.request("PATCH", api, {"spec": {"paused": True}})
    controller = site.controller("--min-saving=600000", "--interval=200ms")
    site.explains(controller, "cutline/moves is not enabled")
    cluster.request("PATCH", api, {"metadata": {"labels": {"cutline/moves": "enabled"}}})
    site.explains(controller, "in a rollout")
    cluster.request("PATCH", api, {"spec": {"paused": False}})
    site.explains(controller, "the disruption budget api allows no eviction")
    cluster.kubectl("-nsite", "patch", "pdb", "api", '-p={"spec": {"minAvailable": 1}}')
    site.explains(controller, "saves 500,000 bytes a second, and --min-saving is 600,000")
    assert not site.audit.evicted

    with site.slow_start() as replacement:
        Path(write(TRAFFIC.replace("1e6", "2e6"))).replace(site.traffic)
        new = replacement()
        site.explains(controller, "it replaces", new)
        assert site.daemon.status()["moves_in_flight"] == 1
    site.check_moved_once()
    event = wait_for(lambda: site.events().get("MoveDone"))
    assert event["message"].endswith(f"on b1 was replaced by {new['metadata']['name']} on a1")
    assert event["involvedObject"]["uid"] == cluster.request("GET", api)["metadata"]["uid"]
    assert {line["level"] for line in controller.logs()} == {"info"}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_kills_at_each_step_cost_no_second_eviction(site, kind):
    site.build("--act", kind=kind)
    with site.slow_start() as replacement:
        assert site.controller(prelude=dying_at("mover.Mover.begin")).ended() == -9
        assert site.ledger()["moves"] and not site.audit.evicted
        controller = site.controller()
        replacement()
        controller.kill()
    assert site.controller(prelude=dying_at("ledger.Ledger.remove")).ended() == -9
    site.controller()
    site.check_moved_once()


def test_a_lone_replica_moves_with_no_gap_and_no_orphan(site):
    site.build("--act", "--surge", replicas=1, moves="surge")
    site.cluster.kubectl(
        "-nsite", "create", "pdb", "api", "--selector=app=api", "--min-available=1"
    )
    with site.slow_start() as replacement:
        controller = site.controller()
        replacement()
        controller.kill()
        assert (
            "ownerReferences" not in site.cluster.request("GET", pod_path(site.stray))["metadata"]
        )
    site.controller()
    site.check_moved_once(replicas=1)


def test_a_lone_replica_is_handed_back_if_its_replacement_fails(site):
    site.build("--act", "--surge", replicas=1, moves="surge")
    site.cluster.kubelet.starts = lambda pod: False
    never_again = "from cutline.kube.control import ledger\nledger.MOST_MISSES = 1"
    site.controller("--ready-timeout=2s", prelude=never_again).until("moves_total failed")
    wait_for(
        lambda: "ownerReferences" in site.cluster.request("GET", pod_path(site.stray))["metadata"]
    )
    site.cluster.wait_for_ready("site", 3)
    [kept] = site.api()
    assert kept["metadata"]["labels"] == site.stray["metadata"]["labels"]
    assert kept["metadata"]["uid"] == site.stray["metadata"]["uid"]
    assert kept["metadata"]["ownerReferences"] == site.stray["metadata"]["ownerReferences"]
    assert site.audit.fewest_ready["api"] == 1
    assert wait_for(lambda: site.events().get("MoveFailed"))["type"] == "Warning"


def test_a_lone_replica_is_not_left_behind_by_its_deleted_workload(site):
    site.build("--act", "--surge", replicas=1, moves="surge")
    with site.slow_start() as replacement:
        controller = site.controller()
        replacement()
        site.cluster.kubectl("-nsite", "delete", "deployment", "api")
        controller.until("moves_total needless")
        wait_for(lambda: not site.api(), "its pods to go")


def test_without_the_right_to_patch_a_lone_replica_stays(site):
    site.build("--act", replicas=1, moves="surge")
    site.controller()
    assert "cannot patch" in wait_for(lambda: site.events().get("MoveRefused"))["message"]
    assert (site.homes(), site.ledger()["misses"]) == (["b1"], {})


def test_it_gives_up_on_a_pod_that_keeps_landing_elsewhere(site):
    site.build("--act")
    prelude = "from cutline.kube.control import webhook\nwebhook._steering = lambda *_: []"
    controller = site.controller("--min-age=100ms", prelude=prelude)
    controller.until("moves_total missed", 3)
    [stray] = [pod for pod in site.api() if pod["spec"]["nodeName"] == "b1"]
    site.explains(controller, "3 of its workload's moves went wrong", stray)
    assert site.events()["MoveMissed"]["message"].endswith("on b1, and not on a1")
    assert site.daemon.lookup(f"site/{stray['metadata']['name']}")["part"] == "b1"
    controller.stop()
    site.explains(site.controller("--min-age=100ms"), "3 of its workload's moves went", stray)
    assert len(site.audit.evicted) == site.daemon.status()["bill"]["moves"] == 3


def test_with_the_webhook_out_of_reach_nothing_is_evicted_and_pods_still_start(site, write):
    """It has the certificate of the manifests, which is good for their Service alone."""
    site.build("--act")
    installed, port = site.installation.objects, site.installation.webhook_port
    for name, content in installed["Secret"]["data"].items():
        site.installation.tls[name] = write(b64decode(content), name)
    controller = site.controller()
    site.explains(controller, "does not reach the webhook")
    site.cluster.kubectl("-nsite", "scale", "deployment", "web", "--replicas=3")
    assert all(map(is_ready, site.cluster.wait_for_ready("site", 5)))
    assert not site.audit.evicted

    caller = installed["MutatingWebhookConfiguration"]["webhooks"][0]["clientConfig"]
    trust = f"--certificate-authority={write(b64decode(caller['caBundle']), 'bundle')}"
    name = "--tls-server-name={name}.{namespace}.svc".format_map(caller["service"])
    with pytest.raises(AssertionError, match="MethodNotAllowed"):  # so the handshake passed
        site.cluster.kubectl(
            f"--server=https://127.0.0.1:{port}", trust, name, "get", "--raw=/steer"
        )


def test_one_instance_acts_and_another_takes_over(site):
    site.build("--act")
    with site.slow_start() as replacement:
        first = site.controller("--lease=24s")
        replacement()
        other_daemon = site.stack.enter_context(site.installation.daemon())
        second = site.controller("--lease=24s", daemon=other_daemon)
        wait_for(second.metrics)
        for _ in range(2):  # the second asks as often as the first renews
            seen = site.lease()
            wait_for(lambda seen=seen: site.lease() != seen, "a renewal")
        assert (first.metrics()["leader"], second.metrics()["leader"]) == (1, 0)
        assert other_daemon.status()["events"] == 0
        first.kill()
        site.cluster.request("PATCH", LEASE, {"spec": {"leaseDurationSeconds": 1}})  # to save time
    second.until("moves_total done")
    assert (site.homes(), len(site.audit.evicted)) == (["a1", "a1"], 1)


@pytest.mark.parametrize("lease_lapses", [False, True])
def test_a_move_outlasts_a_restart_of_the_api_server(site, lease_lapses):
    site.build("--act")
    with site.slow_start() as replacement:
        controller = site.controller("--lease=12s" if lease_lapses else "--lease=5m")
        replacement()
        # The audit would miss a change that had not reached it when its watch broke.
        wait_for(lambda: site.audit.fewest_ready["api"] == 1, "the audit to see the eviction")
        site.cluster.kill()
        wait_for(lambda: controller.metrics()["leader"] != lease_lapses, "the Lease")
        site.cluster.start_api_server()
    site.check_moved_once()


def test_steering_outweighs_the_default_spread_on_a_crowded_node(site):
    site.build("--act", replicas=30)
    site.controller("--min-saving=1").until("moves_total done")
    site.check_moved_once(replicas=30)


def test_a_daemon_that_is_not_its_own_is_left_alone(site):
    site.build("--act")
    site.daemon.post({"op": "vertex_add", "id": "theirs"})
    controller = site.controller()
    assert controller.ended() == 2
    assert "holds another graph" in controller.log_path.read_text()
    assert list(site.daemon.assignment()) == ["theirs"]
