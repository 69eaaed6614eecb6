# The lasso on total dosage and the minor ancestry's dosage, at five penalty ratios. Prints the seconds of fitting.
library(bigstatsr)
args <- commandArgs(TRUE)
rows <- as.matrix(read.delim(args[1], row.names = 1))
is_minor <- endsWith(rownames(rows), "_EUR")
totals <- rowsum(rows, sub("_[A-Z]+$", "", rownames(rows)))
x <- as_FBM(t(rbind(totals, rows[is_minor, ])))
y <- read.delim(paste0(args[2], ".pheno"), row.names = 1)[colnames(rows), "Y1"]
covariates <- as.matrix(read.delim(paste0(args[2], ".covar10"), row.names = 1)[colnames(rows), ])
seconds <- system.time(for (ratio in c(0.5, 1, 1.5, 2, 3)) {
  big_spLinReg(x, y, covar.train = covariates, pf.covar = rep(0, ncol(covariates)), K = 5, warn = FALSE,
               pf.X = rep(c(1, ratio), c(nrow(totals), sum(is_minor))), ncores = as.integer(args[3]))
})
cat("\n", seconds[["elapsed"]])
