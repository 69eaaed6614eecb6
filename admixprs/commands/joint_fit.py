"""admixprs joint-fit"""

import numpy as np

from admixprs.cohort.study import Study
from admixprs.errors import UsageError
from admixprs.inputs.ancestry import NEEDS_CALLS
from admixprs.inputs.populations import FitInputs, load_inputs
from admixprs.inputs.study import DEFAULT_FOLDS
from admixprs.methods.fits.joint.fit import fit_joint
from admixprs.methods.fits.joint.sizing import known_bytes
from admixprs.methods.fits.joint.thinning import thinned
from admixprs.methods.ld.by_ancestry import Panel
from admixprs.methods.validation.cross_validation import Fit, validated_fit
from admixprs.options.joint_fit import JointFitOptions
from admixprs.outputs.fits import write_fit
from admixprs.outputs.run import running
from admixprs.runtime.journal import journal
from admixprs.runtime.resources import limits


def joint_fit(options: JointFitOptions) -> Fit:
    """Fit the joint model, write it and its tables, and return them."""
    with running("joint-fit", options) as run:
        if not (options.lanc or options.design):
            raise UsageError(NEEDS_CALLS)
        if options.has_panel != bool(options.ref_ancestry):
            raise UsageError(
                "A reference panel (--ref-pfile) and the name of its ancestry (--ref-ancestry) go together."
            )
        inputs = load_inputs(options, DEFAULT_FOLDS, needs_phase=True, needs_results=False, with_x=True)
        inputs = _usable_variants(inputs, options)
        names = inputs.study.local_ancestry.names
        if options.ref_ancestry not in (None, *names):
            raise UsageError(f"--ref-ancestry must be one of {', '.join(names)}.")
        panel = Panel(inputs.panel, names.index(str(options.ref_ancestry))) if inputs.panel else None
        # NAME=self needs nothing more, since the cohort is always in the model.
        results = {one.name: one.gwas for one in inputs.populations if one.gwas}
        job = f"A joint fit of {len(inputs.frequencies):,} variants"
        limits.require_memory(known_bytes(inputs.study, len(results)), job, "lower --max-variants")
        run.output(".model")

        def fit_in(study: Study) -> Fit:
            return fit_joint(study, results, panel, options.effort)

        fit = validated_fit(inputs.study, fit_in, options.outer_folds, inputs.leak_r2)
        fit.tables |= inputs.tables
        return write_fit(run, inputs.study, "joint", fit, options.plot)


def _usable_variants(inputs: FitInputs, options: JointFitOptions) -> FitInputs:
    if inputs.panel:
        rows = np.unique(inputs.panel.rows)
        journal.count("LD reference", "variants", len(rows), {"not in it": len(inputs.frequencies) - len(rows)})
        inputs = inputs.take_variants(rows)
    results, quality = [one.gwas for one in inputs.populations if one.gwas], inputs.study.genotypes.variants.quality
    return inputs.take_variants(
        np.flatnonzero(thinned(inputs.frequencies, quality.to_numpy(), results, options.max_variants))
    )
