"""admixprs slaprs-stack"""

import dataclasses

from admixprs.commands.fit_outputs import write_fit
from admixprs.commands.launch import launch
from admixprs.commands.population_inputs import Inputs, load_inputs, named_files
from admixprs.errors import UsageError
from admixprs.methods.cross_validation import Fit
from admixprs.methods.evidence import clumped_weights, gather_evidence
from admixprs.methods.slaprs import Stack, fit_slaprs
from admixprs.options.slaprs_stack import SlaprsStackOptions

_DEFAULT_FOLDS = 10


def slaprs_stack(options: SlaprsStackOptions) -> Fit:
    with launch("slaprs-stack", options) as run:
        if len(named_files(options)) < min(options.model, 2):
            raise UsageError("Give two or more populations, as in --sumstats EUR=FILE AFR=FILE.")
        if options.model == 3 and not (options.lanc or options.design):
            raise UsageError("Model 3 needs local ancestry. Give --lanc, or choose --model 2.")
        if options.model == 1:
            options = dataclasses.replace(
                options, sumstats=options.sumstats[:1], weights=options.weights[: not options.sumstats]
            )
        inputs, thresholds = load_inputs(options, _DEFAULT_FOLDS, needs_phase=False), sorted(set(options.p_thresholds))
        run.output(".model")

        def fit(own: Inputs) -> Fit:
            labels = [f"p {threshold:g}" for threshold in thresholds]
            evidence = [
                gather_evidence(own.study, one, labels, lambda gwas: clumped_weights(own.ld, gwas, thresholds, options))
                for one in own.populations
            ]
            stack = Stack(own.study, evidence, own.frequencies, round(options.window_mb * 1e6), options.model == 3)
            return fit_slaprs(stack, thresholds, options.alpha, options.lambda_, options.max_iterations)

        result = inputs.run(fit, options.outer_folds)
        return write_fit(run, inputs.study, f"slaprs-{options.model}", result, options.plot, inputs.trainers)
