#!/usr/bin/env bash
# Every chain on example_data/, under the Slurm that is running: cancel a task, submit again, compare with single runs.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
data=$here/../../example_data/cohort
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cat > settings.sh <<END
OUT="all results" METHODS=(joint gaudi slaprs partial mix gwas) CHROMOSOMES=({1..4})
GENOTYPES=(--pfile "$data") LANC=(--lanc "$data.msp.tsv.gz") TRAIN=(--keep "$data.train.ids") TEST=(--keep "$data.test.ids")
TRAIT=(--pheno "$data.pheno" --pheno-name Y1 --covar "$data.covar")
SUMSTATS=(EUR="$data.Y1.EUR.gwas.tsv" AFR="$data.Y1.AFR.gwas.tsv") ADJUST=(--ref-remove "$data.train.ids" --pc-count 2)
ARRAY_JOB=(--mem 1G) SINGLE_JOB=(--mem 2G)
END
# shellcheck source=scripts/slurm/settings.sh
source ./settings.sh

fail() {
    tail -n 3 "$OUT"/logs/*.log >&2
    echo "Failed: $1" >&2
    exit 1
}
await() { while [[ $(squeue --me --noheader) ]]; do sleep 1; done; }

"$here/submit.sh" settings.sh | tee first
scancel "$(sed -n 's/^scores: array \([0-9]*\),.*/\1/p' first)_3"
if "$here/submit.sh" settings.sh 2> /dev/null; then fail "a second submission ran beside the first"; fi
await
grep "missing or unfinished: chromosome 3" "$OUT/logs/scores.log" || fail "the merge did not name the cancelled task"
[[ ! -e $OUT/scores.sscore ]] || fail "the merge wrote scores without chromosome 3"

"$here/submit.sh" settings.sh | tee second
[[ $(wc -l < second) == 3 && $(head -n 1 second) == *"chromosomes 3" ]] || fail "more than the unfinished work was submitted"
await
"$here/submit.sh" settings.sh | grep "is finished" || fail "the second submission left work undone"

fit=("${GENOTYPES[@]}" "${TRAIT[@]}" "${TRAIN[@]}")
{
    admixprs gaudi-fit "${fit[@]}" "${LANC[@]}" --out gaudi
    admixprs joint-fit "${fit[@]}" "${LANC[@]}" --sumstats "${SUMSTATS[@]}" --out joint
    admixprs slaprs-stack "${fit[@]}" "${LANC[@]}" --sumstats "${SUMSTATS[@]}" --out slaprs
    admixprs gps-tune "${fit[@]}" "${LANC[@]}" --sumstats "${SUMSTATS[@]}" --out partial
    admixprs gps-tune "${fit[@]}" --sumstats "${SUMSTATS[@]}" --out mix
    admixprs gps-score "${GENOTYPES[@]}" "${LANC[@]}" "${TEST[@]}" --weights {joint,gaudi,slaprs,partial,mix}.model --out single
    admixprs gwas "${fit[@]}" --out single
} 2> single.log || fail "$(tail -n 3 single.log)"
cmp single.Y1.glm.linear "$OUT/gwas.Y1.glm.linear"
# Each table has an ID, five sums, five shares called and NA_REASON.
paste single.sscore "$OUT/scores.sscore" | awk 'NR > 1 {
    for (i = 2; i <= NF / 2; i++) if (($i - $(i + NF / 2)) ^ 2 > worst) worst = ($i - $(i + NF / 2)) ^ 2
} END { print "Largest difference from the single run:", sqrt(worst); exit (NF != 24 || sqrt(worst) > 1e-4) }'
