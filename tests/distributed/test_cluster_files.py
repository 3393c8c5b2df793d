from pathlib import Path

import pytest
import ray
import yaml
from ray.autoscaler._private.util import validate_config

from tare.distributed.capacity import read_node_types

ROOT = Path(__file__).parents[2]
LAUNCHER = yaml.safe_load((ROOT / "cluster.yaml").read_text())
KUBERAY = yaml.safe_load((ROOT / "deploy/kuberay.yaml").read_text())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_launchers_file_passes_rays_schema():
    validate_config(LAUNCHER)
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config(LAUNCHER | {"max_wrokers": 1})


def test_both_files_describe_one_cluster_of_this_ray():
    groups = KUBERAY["spec"]["workerGroupSpecs"]
    limits = [group["template"]["spec"]["containers"][0]["resources"]["limits"] for group in groups]
    assert [
        (g["minReplicas"], g["maxReplicas"], own["nvidia.com/gpu"]) for g, own in zip(groups, limits, strict=True)
    ] == [
        (kind["min_workers"], kind["max_workers"], kind["resources"]["GPU"])
        for name, kind in LAUNCHER["available_node_types"].items()
        if name != "head"
    ]
    assert f"FROM {LAUNCHER['docker']['image']}\n" in (ROOT / "deploy/Dockerfile").read_text()
    assert f":{KUBERAY['spec']['rayVersion']}-" in LAUNCHER["docker"]["image"]
    assert KUBERAY["spec"]["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]


def test_the_head_pod_declares_the_groups_that_it_may_start(monkeypatch):
    [variable] = KUBERAY["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["env"]
    monkeypatch.setenv(variable["name"], variable["value"])
    for group in KUBERAY["spec"]["workerGroupSpecs"]:
        limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
        resources = {"CPU": int(limits["cpu"]), "GPU": limits["nvidia.com/gpu"]}
        assert read_node_types()[group["groupName"]] == {"max_workers": group["maxReplicas"], "resources": resources}
