"""Hosts a Ray cluster of two nodes on loopback. It prints the address, then obeys its input.

Each line removes the second node, and the end of the input stops the cluster.
"""

import os
import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    # Even without a dashboard or usage reports, this server asks cloud metadata addresses where
    # it runs. Tasks don't need it.
    assert Node.start_api_server
    Node.start_api_server = lambda *_, **__: None
    node = {
        "num_cpus": 1,
        "node_ip_address": "127.0.0.1",
        "include_dashboard": False,
        "include_log_monitor": False,
        "dashboard_agent_listen_port": 0,
        "object_store_memory": 80 << 20,
    }
    cluster = Cluster()
    try:
        cluster.add_node(**node, no_monitor=True)
        second = cluster.add_node(**node)
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("removed", flush=True)
    finally:
        cluster.shutdown()
