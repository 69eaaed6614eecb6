"""Run slaprs-stack as far as its columns, and save each threshold's for cv.glmnet."""

import sys
from typing import Any

import numpy as np

from admixprs.cli.main import main
from admixprs.methods.fits import slaprs
from admixprs.methods.fits.path_tuning import TrainingSet


def save_columns(study: Any, build: Any, usable: Any, *_: Any) -> None:
    everyone = TrainingSet(study, study.fold_count)
    levels, y = build(everyone), everyone.trait.values
    (y - everyone.basis @ (everyone.basis.T @ y)).tofile(f"{sys.argv[-1]}.y")
    for level in np.flatnonzero(usable):
        levels(level).x.astype(float).tofile(f"{sys.argv[-1]}.x{level}")
    sys.exit()


slaprs.tune = save_columns
main()
