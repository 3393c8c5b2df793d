import pytest

from support.workers import scoring
from tare import TareError
from tare.distributed.capacity import Nodes
from tare.distributed.cluster import Cluster
from tare.distributed.pools import Pool, fit_together, plan_pool


def cluster(cpus, gpus=0, fixed=True, memory=1 << 40):
    return Cluster(fixed, [Nodes(1, cpus, gpus, memory)], cpus, gpus, memory, None, None, None)


def test_cores_become_actors_as_far_as_memory_and_work_allow(models):
    task = scoring(models.reward())
    assert plan_pool(task, cluster(8), batches=100) == Pool(1, 0, 8, 8)
    assert plan_pool(task, cluster(8), batches=2) == Pool(4, 0, 2, 2)
    assert plan_pool(task, cluster(8, memory=2.5 * 2**30), batches=100) == Pool(4, 0, 2, 2)


def test_a_pool_on_a_shared_cluster_may_grow_past_what_is_there(models):
    task = scoring(models.reward(), gpus=2, engine="transformers")
    assert plan_pool(task, cluster(4, fixed=False), batches=50) == Pool(1, 2, 1, 50)
    with pytest.raises(TareError, match=r"0 GPUs.*--address"):
        plan_pool(task, cluster(4), batches=50)


def test_two_models_take_turns_on_one_gpu_and_stream_on_several(models):
    tasks = [scoring(models.reward(), gpus=1, engine="transformers")] * 2
    assert [fit_together(tasks, cluster(16, gpus)) for gpus in (1, 4)] == [False, True]


def test_an_autoscaler_is_asked_for_nodes_by_the_size_of_the_work(models):
    nodes = [Nodes(1, 8, 0, 1 << 35, planned=True), Nodes(4, 8, 1, 1 << 35, planned=True)]
    growing, task = (
        Cluster(False, nodes, 40, 4, 5 << 35, None, None, None),
        scoring(models.reward(), gpus=1, engine="transformers"),
    )
    assert [plan_pool(task, growing, 50, rows=rows).initial for rows in (100, 3000, 10**6)] == [1, 2, 4]
    with pytest.raises(TareError, match="no such node"):
        plan_pool(scoring(models.reward(), gpus=2, engine="transformers"), growing, 50)
