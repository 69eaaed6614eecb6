# shellcheck shell=bash
# Submitting a step: only its unfinished tasks, after the steps that it needs.

declare -A JOB_OF=()

refuse_if_queued() {
    local queued
    [[ -s $OUT/tasks/jobs ]] || return 0
    queued=$(squeue --me --noheader --format %F)
    queued=$(grep -Fxf "$OUT/tasks/jobs" <<< "$queued" | sort -u | xargs) || true
    if [[ $queued ]]; then
        echo "Error: jobs $queued of $OUT are still queued or running. Wait for them, or scancel them." >&2
        exit 1
    fi
    rm "$OUT/tasks/jobs"
}

# is_finished PREFIX SCRIPT COMMAND: the same command ran to its end, and no input has changed since.
is_finished() {
    local sidecar input
    [[ -f $2 && $(< "$2") == "$3" ]] || return 1
    for sidecar in "$1".*.json; do
        [[ -f $sidecar && -f ${sidecar%.json} ]] || return 1
        while IFS= read -r input; do
            [[ ! $input -nt $sidecar ]] || return 1
        done < <(sed -n '/^ "inputs": \[$/,/^ \]/s/^  "\(.*\)",\{0,1\}$/\1/p' "$sidecar")
    done
}

# is_pending PREFIX SCRIPT WAITS WORD...: if so, saves the command and marks the old result as unfinished.
is_pending() {
    local prefix=$1 script=$2 waits=$3 command
    shift 3
    command="exec$(printf ' %q' admixprs "$@" --out "$prefix")"
    if [[ ! $waits ]] && is_finished "$prefix" "$script" "$command"; then
        return 1
    fi
    rm -f "$prefix".*.json
    printf '%s\n' "$command" > "$script"
}

# jobs_of "STEP...": those submitted just now, as :ID:ID
jobs_of() {
    local step
    for step in $1; do
        printf %s "${JOB_OF[$step]:+:${JOB_OF[$step]}}"
    done
}

# queue STEP DEPENDENCY LOG SBATCH_FLAG...
queue() {
    local step=$1 dependency=$2 log=$3 job
    shift 3
    job=$(sbatch --parsable --job-name "$step" --output "${OUT//%/%%}/logs/$log" --kill-on-invalid-dep yes \
        ${dependency:+"--dependency=$dependency"} "$@" "$HERE/task.sbatch" "$OUT/tasks/$step")
    JOB_OF[$step]=${job%%;*}
    echo "${JOB_OF[$step]}" >> "$OUT/tasks/jobs"
}

# single STEP "STEP..." WORD...: one job, with STEP_FLAGS added to the command.
single() {
    local step=$1 waits flags="${1^^}_FLAGS[@]"
    waits=$(jobs_of "$2")
    shift 2
    if is_pending "$OUT/$step" "$OUT/tasks/$step.sh" "$waits" "$@" "${!flags}"; then
        queue "$step" "${waits:+afterok$waits}" "$step.log" "${SINGLE_JOB[@]}"
        echo "$step: job ${JOB_OF[$step]}"
    fi
}

# by_chromosome STEP "STEP..." WORD...: an array, and the merge that makes $OUT/STEP of it.
by_chromosome() {
    local step=$1 waits flags="${1^^}_FLAGS[@]" chromosome tasks="" parts=()
    waits=$(jobs_of "$2")
    shift 2
    for chromosome in "${CHROMOSOMES[@]}"; do
        case $chromosome in X) chromosome=23 ;; XY) chromosome=25 ;; esac
        parts+=("$OUT/parts/$step.$chromosome")
        if is_pending "${parts[-1]}" "$OUT/tasks/${step}_part.$chromosome.sh" "$waits" \
            "$@" "${!flags}" --chr "$chromosome"; then
            tasks+=,$chromosome
        fi
    done
    if [[ $tasks ]]; then
        queue "${step}_part" "${waits:+afterok$waits}" "$step.%a.log" --array "${tasks#,}" "${ARRAY_JOB[@]}"
        echo "$step: array ${JOB_OF[${step}_part]}, chromosomes ${tasks#,}"
    fi
    # The merge runs even after a failure, so that its log names what is missing.
    waits=$(jobs_of "${step}_part")
    if is_pending "$OUT/$step" "$OUT/tasks/$step.sh" "$waits" merge --parts "${parts[@]}" --chr "${CHROMOSOMES[@]}"; then
        queue "$step" "${waits:+afterany$waits}" "$step.log" "${ARRAY_JOB[@]}"
        echo "$step: merge ${JOB_OF[$step]}"
    fi
}
