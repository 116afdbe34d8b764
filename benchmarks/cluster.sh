#!/usr/bin/env bash
# An audit on Dask workers that each have their own network and their own /tmp, against the same audit on one job.
# Linux only. Usage: benchmarks/cluster.sh [WORKERS...], by default 1 and 2. It changes nothing outside its namespaces.
set -euo pipefail
if [ "$$" != 1 ]; then
    exec unshare --map-root-user --net --mount --pid --mount-proc --fork --kill-child bash "$0" "$@"
fi
mount -t tmpfs none /tmp
cd /tmp
python - <<'PYTHON'
import pandas as pd
from sklearn.datasets import make_classification

X, y = make_classification(10_000, 30, n_informative=10, weights=[0.9], random_state=0)
pd.DataFrame(X).add_prefix("f").assign(label=y).to_parquet("table.parquet")
print(f"The table holds {X.nbytes / 1e6:.1f} MB.")
PYTHON

audit() {
    local start=$EPOCHREALTIME
    python -m timberguard audit table.parquet --label label --model lightgbm --param n_estimators=20 --time-limit 6 --out "$@" >"$1.log" 2>&1 ||
        { cat "$1.log"; exit 1; }
    awk "BEGIN { printf \"$1: %.0f s, load $(cut -d' ' -f1 /proc/loadavg)\n\", $EPOCHREALTIME - $start }"
}
received() { awk -v name="$1:" '$1 == name { printf "%.1f", $10 / 1e6 }' /proc/net/dev; }

ip link set lo up
ip link add hub type bridge
ip address add 10.0.0.1/24 dev hub
ip link set hub up
dask scheduler --host 10.0.0.1 --no-dashboard --dashboard-address 10.0.0.1:8787 >scheduler.log 2>&1 &
audit local --jobs 1

started=0
for count in ${@:-1 2}; do
    while [ "$started" -lt "$count" ]; do
        started=$((started + 1))
        address=10.0.0.$((started + 1))
        unshare --net --mount bash -c "
            mount -t tmpfs none /tmp && cd /tmp
            until ip address add $address/24 dev wire$started 2>/dev/null; do sleep 0.1; done
            ip link set lo up && ip link set wire$started up
            exec dask worker tcp://10.0.0.1:8786 --host $address --nthreads 1 --no-dashboard --memory-limit 0
        " >"worker$started.log" 2>&1 &
        until [ "$(readlink /proc/$!/ns/net)" != "$(readlink /proc/1/ns/net)" ]; do sleep 0.1; done
        ip link add "port$started" type veth peer name "wire$started" netns $!
        ip link set "port$started" master hub up
        until grep -q Registered "worker$started.log"; do kill -0 $! && sleep 0.5; done
    done
    audit "workers$count" --scheduler tcp://10.0.0.1:8786
    for worker in $(seq "$count"); do echo "  worker $worker has received $(received "port$worker") MB so far"; done
    python - "workers$count" <<'PYTHON'
import json, sys
from pathlib import Path


def values(run):
    return {path.name: json.loads(path.read_text()) for path in Path(run, "cells").glob("*.json")}


here, there = values("local"), values(sys.argv[1])
same = [key for key in here if key in there and here[key]["value"] == there[key]["value"]]
print(f"  {len(same)} of {len(here)} cells equal the local run's; it has {len(there)}")
print("".join(f"  differs: {here[key]['name']}\n" for key in here.keys() - same), end="")
PYTHON
done
