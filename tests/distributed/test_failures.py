"""The private cluster's life, and runs that are cut short. Each test starts Tare as a user does."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from support import data
from support.models import plain_logits
from support.slow_run import BATCH, ROWS, Run, as_root_on_linux


def test_a_killed_actor_costs_one_batch(models):
    run = Run(models.reward()).start().part_way()
    os.kill(run.scored()[-1], signal.SIGKILL)
    run.ends(0)
    run.check_result(redone=BATCH)
    assert not run.left_behind()


def test_a_killed_driver_resumes(models):
    run = Run(models.reward()).start().part_way()
    started = psutil.Process(run.process.pid).children(recursive=True)
    run.process.kill()
    run.ends(-signal.SIGKILL)
    psutil.wait_procs(started, timeout=10, callback=None)
    assert not run.left_behind()
    run.start().ends(0)
    run.check_result(redone=2 * BATCH)


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interruption_leaves_no_process(models, send, number):
    run = Run(models.reward()).start().part_way()
    assert len(run.left_behind()) > 3
    send(run.process.pid, number)
    run.ends(130)
    assert not run.left_behind()


@as_root_on_linux
def test_a_full_disk_is_named_and_the_run_resumes(models):
    data.write_jsonl("rows.jsonl", ROWS)
    Path("cache").mkdir()
    score = f"{sys.executable} -m tare score rows.jsonl --reward {models.reward()} --actors 1 --out out"
    script = f"mount -t tmpfs -o size=12k none cache; {score}; echo exit $?; mount -o remount,size=1m cache; {score}"
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "exit 2"), done.stderr
    assert re.search("Error: Cannot write .*No space left.*same command again", done.stderr)
    assert re.search(r"[1-9]\d* of 64 rows are in the cache", done.stderr)
    assert pq.read_table("out/rows.parquet")["reward"].to_pylist() == pytest.approx(
        plain_logits(models.reward(), ROWS), abs=1e-4
    )


@as_root_on_linux
@pytest.mark.skipif(not (shutil.which("strace") and shutil.which("ip")), reason="needs strace and iproute2")
def test_nothing_is_bound_or_tried_beyond_loopback_and_a_failed_row_sets_the_exit_status(models, command, tmp_path):
    data.write_jsonl("rows.jsonl", [*ROWS, {"prompt": "why", "response": None}])
    steps = f"[{{score: {{input: rows.jsonl, reward: {models.reward()}, actors: 1}}}}, {{calibrate: }}]"
    Path("job.yaml").write_text(f"dashboard: true\nsteps: {steps}")
    Path("home").mkdir()
    trace = "strace -f --seccomp-bpf -qq -e trace=connect,bind,sendto,sendmsg,sendmmsg -e signal=none -s 0 -o trace"
    namespace = ["unshare", "--net", "sh", "-c", f'ip link set lo up && exec {trace} "$@"', "sh"]
    command(
        "run", "job.yaml", status=3, prefix=namespace, env={"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
    )
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', Path("trace").read_text()))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "1 failed row" in Path("runs/job/report.html").read_text()
