import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers import run, simulated_cohort

settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """Real files written by other tools."""
    folder = os.environ.get("ADMIXPRS_TEST_DATA")
    if not folder:
        pytest.skip("ADMIXPRS_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    return simulated_cohort(
        tmp_path_factory.mktemp("cohort"),
        "--people 1200 --variants 1500 --chromosomes 3 --genome-mb 45 --causal 12 --h2 0.5",
        "--rho 0.5 --traits 2 --missing 0.01 --gwas EUR=6000 AFR=3000 --panel 150 --ancestries AFR=0.6 EUR=0.4",
    )


@pytest.fixture(scope="session")
def gaudi_model(cohort):
    run("gaudi-fit", cohort.inputs, cohort.trait(), cohort.train, f"--out {cohort}.gaudi")
    return f"{cohort}.gaudi.model"
