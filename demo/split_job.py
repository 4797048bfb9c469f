"""A Dagster job that makes a first load in parts. docs/split.md explains it.

Run it in a folder that holds the tap's config.json. It leaves state.json there, from which ordinary runs go on:

    TARGET='target-pg --config target.json' PARTS=4 dagster job execute -f split_job.py
"""

# Dagster's decorators have no types where it is not installed.
# mypy: allow-untyped-decorators

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

CONFIG = ["--config", "config.json"]
STATE = Path("state.json")
PARTS = int(os.environ.get("PARTS", "4"))

# A run goes on from the last state that its target confirmed, so it is always safe to try again.
RETRY = dg.RetryPolicy(max_retries=3, delay=1, backoff=dg.Backoff.EXPONENTIAL)


def sync(state: Path) -> None:
    target = shlex.split(os.environ["TARGET"])
    subprocess.run(["tap-mysql", "run", *CONFIG, "--state", str(state), "--", *target], check=True)


@dg.op(out=dg.DynamicOut(str))
def split(context: dg.OpExecutionContext) -> Iterator[dg.DynamicOutput[str]]:
    folder = Path("parts", context.run_id)
    state = ["--state", str(STATE)] if STATE.exists() else []
    command = ["tap-mysql", "state", "split", *CONFIG, *state, "--parts", str(PARTS), "--out", str(folder)]
    subprocess.run(command, check=True)
    for part in sorted(folder.glob("*.json")):
        yield dg.DynamicOutput(str(part), mapping_key=part.stem)


@dg.op(retry_policy=RETRY)
def copy(part: str) -> str:
    sync(Path(part))
    return part


@dg.op
def merge(parts: list[str]) -> str:
    merged = subprocess.run(["tap-mysql", "state", "merge", *parts], check=True, stdout=subprocess.PIPE)
    draft = STATE.with_suffix(".draft")
    draft.write_bytes(merged.stdout)
    return str(draft.replace(STATE))


@dg.op(retry_policy=RETRY)
def catch_up(state: str) -> None:
    sync(Path(state))


@dg.job(executor_def=dg.multiprocess_executor.configured({"max_concurrent": PARTS}))
def first_load() -> None:
    catch_up(merge(split().map(copy).collect()))
