#!/usr/bin/env bash
# The whole chain on example_data/. Results go to demo_output/.
set -euo pipefail
cd "$(dirname "$0")/.."
data=example_data/cohort
out=demo_output
cohort=(--pfile "$data" --lanc "$data.msp.tsv.gz")
trait=(--pheno "$data.pheno" --pheno-name Y1 --covar "$data.covar")

admixprs lanc-design "${cohort[@]}" "${trait[@]}" --keep "$data.train.ids" --out "$out/train"
admixprs gaudi-fit --design "$out/train.design" "${trait[@]}" --out "$out/gaudi"
admixprs gps-score "${cohort[@]}" --weights "$out/gaudi.model" --keep "$data.test.ids" --out "$out/test"
admixprs evaluate --scores "$out/test.sscore" "${trait[@]}" --out "$out/test"
