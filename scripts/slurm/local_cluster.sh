#!/usr/bin/env bash
# local_cluster.sh COMMAND...: run it beside a one-node Slurm on the loopback interface, which then stops.
# It needs Debian's slurmctld, slurmd, slurm-client and munge, or their like.
set -euo pipefail
PATH=$PATH:/usr/sbin
state=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null; wait; rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir "$state"/{control,spool}
host=$(hostname -s)
export SLURM_CONF=$state/slurm.conf
echo CgroupPlugin=cgroup/v1 > "$state/cgroup.conf"
cat > "$SLURM_CONF" <<END
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/control
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
END

mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munged.pid" --seed-file "$state/munged.seed" &> "$state/munged.log" &
for _ in {1..50}; do [[ -S $state/munge.socket ]] || sleep 0.1; done
slurmctld -D &> "$state/slurmctld.log" &
slurmd -D &> "$state/slurmd.log" &
for attempt in {1..30}; do
    [[ $(sinfo --noheader --format %t 2> /dev/null) != idle ]] || break
    if ((attempt == 30)); then
        tail "$state"/*.log >&2
        echo "Error: Slurm did not start." >&2
        exit 1
    fi
    sleep 1
done
"$@"
