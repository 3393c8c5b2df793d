"""`tare serve` under 32 clients that each send one row at a time for a minute, beside `tare score` on the same rows."""

import asyncio
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

import aiohttp
import numpy as np
import pyarrow.parquet as pq

from common import TARE, hh_pairs, process

REWARD, CLIENTS, SECONDS, ROWS = "cross-encoder/ms-marco-MiniLM-L6-v2", 32, 60, 1200


def offline(rows, name):
    Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return process([*TARE, "score", f"{name}.jsonl", "--reward", REWARD, "--cache", f"{name}-cache", "--out", name])[0]


async def load(url, rows):
    numbers, answers, refusals, began = count(), [], {}, time.perf_counter()

    async def post(session, **body):
        start = time.perf_counter()
        async with session.post(f"{url}/v1/score", **body) as reply:
            return reply.status, await reply.json(), time.perf_counter() - start

    async def client(session):
        while time.perf_counter() - began < SECONDS:
            row = next(numbers) % len(rows)
            answers.append((row, *await post(session, json={"rows": [rows[row]]})))

    async def bad_requests(session):
        await asyncio.sleep(SECONDS / 2)
        bodies = {"malformed": {"data": b"{"}, "oversized": {"data": b" " * (2**20 + 1)}}
        for name, body in (bodies | {"excess": {"json": {"rows": rows[:250]}}}).items():
            refusals[name] = await post(session, **body)

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(bad_requests(session), *(client(session) for _ in range(CLIENTS)))
    return time.perf_counter() - began, next(numbers), answers, refusals


def main():
    rows = [{"prompt": prompt, "response": chosen} for prompt, chosen, _ in hh_pairs(ROWS)]
    start_up, whole = offline(rows[:16], "few"), offline(rows, "scored")
    rate = (ROWS - 16) / (whole - start_up)
    print(f"tare score: {rate:.1f} rows/s, leaving out {start_up:.0f} s of start-up")
    process([*TARE, "calibrate", "scored", "--out", "fitted"])
    process([*TARE, "calibrate", "scored", "--using", "fitted/calibrator.json", "--out", "applied"])
    expected = pq.read_table("applied/rows.parquet")["calibrated_reward"].to_numpy()

    flags = ["--reward", REWARD, "--using", "fitted/calibrator.json", "--port=0", "--max-body=1", "--max-queue=256"]
    with subprocess.Popen([*TARE, "serve", *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            seconds, sent, answers, refusals = asyncio.run(load(server.stdout.readline().split()[-1], rows))
        finally:
            server.terminate()
    errors = np.abs([body["rows"][0]["calibrated_reward"] - expected[row] for row, _, body, _ in answers])
    print(f"tare serve: {sent / seconds:.1f} rows/s, {sent / seconds / rate:.0%} of offline")
    print(f"  {sent} sent, statuses {dict(Counter(answer[1] for answer in answers))}")
    print(f"  {(errors > 1e-4).sum()} calibrated rewards differ by over 1e-4; the most is {errors.max():.0e}")
    for name, (status, _, delay) in refusals.items():
        print(f"  {name}: {status} in {1000 * delay:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
