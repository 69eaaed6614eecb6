# The outside peers on one trait: LDpred2 mixed over populations, bigstatsr's lasso with and without HAUDI's columns,
# and HAUDI on top of LDpred2. The arguments are the prefix of the genotypes that peers.py exported, that of the trait,
# and how far LD reaches in cM.
suppressMessages(library(bigsnpr))
args <- commandArgs(TRUE)
sites <- bigreadr::fread2(paste0(args[1], ".pvar"))
bytes <- function(name, rows) {
  path <- paste0(args[1], ".", name)
  FBM.code256(rows, file.size(paste0(path, ".bk")) / rows, CODE_012, backingfile = path, create_bk = FALSE,
              is_read_only = TRUE)
}

ld_of <- function(population) {
  if (!file.exists(path <- paste0(args[1], ".", population, ".ld.rds"))) {
    panel <- bytes(population, file.size(paste0(args[1], ".", population, ".bk")) / nrow(sites))
    usable <- which(snp_MAF(panel) > 0.002)
    # A window wider than the LD would only add noise.
    positions <- 1000 * sites[[1]] + scan(paste0(args[1], ".cm"), quiet = TRUE)
    saveRDS(list(usable = usable, r = snp_cor(panel, ind.col = usable, size = as.numeric(args[3]) / 1000, infos.pos = positions[usable])), path)
  }
  readRDS(path)
}

correlations <- function(scores) {
  left <- qr.resid(qr(cbind(1, covariates[training, ])), cbind(y, scores)[training, ])
  suppressWarnings(cor(left[, 1], left[, -1]))
}

# The mean of the chains that pass the authors' filter.
ldpred2_auto <- function(r, effects, h2, chains, ...) {
  found <- snp_ldpred2_auto(r, effects, h2, seq_log(1e-4, 0.1, chains), 150, 250, allow_jump_sign = FALSE, ...)
  spans <- sapply(found, function(chain) diff(range(chain$corr_est)))
  kept <- which(spans > 0.95 * quantile(spans, 0.95, na.rm = TRUE))
  if (length(kept)) rowMeans(sapply(found[kept], `[[`, "beta_est")) else rep(0, nrow(effects))
}

# Three scores: the best of the grid, auto, and auto as its authors advise for LD that does not match.
ldpred2 <- function(population, gwas) {
  ld <- ld_of(population)
  rows <- which(!is.na(gwas$BETA[ld$usable]) & ld$usable %in% typed)
  r <- ld$r[rows, rows]
  effects <- with(gwas[ld$usable[rows], ], data.frame(beta = BETA, beta_se = SE, n_eff = N))
  h2 <- max(snp_ldsc(Matrix::colSums(r^2), length(rows), (effects$beta / effects$beta_se)^2, effects$n_eff, blocks = NULL)[["h2"]], 0.01)
  r <- as_SFBM(r, compact = TRUE)
  grid <- expand.grid(p = c(0.1, 0.03, 0.01, 0.003, 0.001), h2 = h2 * c(0.3, 1), sparse = FALSE)
  weights <- cbind(ldpred2_auto(r, effects, h2, 6, shrink_corr = 0.95),
                   ldpred2_auto(r, effects, h2, 2, shrink_corr = 0.4, use_MLE = FALSE),
                   snp_ldpred2_grid(r, effects, grid))
  weights[is.na(weights)] <- 0
  scores <- big_prodMat(x, weights, ind.col = ld$usable[rows])
  scores[, c(1, 2, 2 + which.max(abs(correlations(scores[, -(1:2)]))))]
}

mixed <- function(scores) {
  shares <- lm.fit(cbind(scores, 1, covariates)[training, ], y[training])$coefficients[seq_len(ncol(scores))]
  scores %*% ifelse(is.na(shares), 0, shares)
}

# The lasso takes the variants that the external GWAS rank best, which tells it more than the cohort alone could and
# leaks nothing into its cross-validation. Close proxies of a better variant come last.
ranking <- function() {
  evidence <- rowSums(sapply(tables, function(table) with(table, ifelse(is.na(BETA), 0, BETA / SE)))^2)
  ranked <- intersect(order(-evidence), typed)
  index <- snp_clumping(x, rep(sites[[1]], length.out = ncol(x)), head(training, 1000), rep(evidence, length.out = ncol(x)),
                        0.5, size = 200, infos.pos = rep(sites$POS, length.out = ncol(x)),
                        exclude = setdiff(cols_along(x), head(ranked, 12000)))
  proxies <- setdiff(head(ranked, 12000), index)
  c(setdiff(ranked, proxies), proxies)
}

# `ratio` is the penalty of the minor ancestries' columns over that of the totals; without it they are left out.
lasso <- function(size, power_scale, ratio = NULL, folds = 5, unpenalised) {
  chosen <- sort(head(ranked, size))
  minor <- if (!is.null(ratio)) as.vector(outer(chosen, seq(nrow(sites), ncol(x) - 1, nrow(sites)), "+"))
  fit <- if (is_binary) big_spLogReg else big_spLinReg
  suppressWarnings(fit(x, y[training] - is_binary, training, c(chosen, minor), unpenalised[training, , drop = FALSE],
                       pf.X = c(rep(1, length(chosen)), rep(ratio, length(minor))), pf.covar = rep(0, ncol(unpenalised)),
                       power_scale = power_scale, K = folds, ind.sets = seq_along(training) %% folds + 1,
                       nlambda = 80, lambda.min.ratio = 0.003, nlam.min = 10, n.abort = 4, warn = FALSE))
}

# Walks each setting's values, in turn, for as long as the validation loss falls.
tuned <- function(best, choices) {
  loss_at <- function(settings) summary(do.call(lasso, settings))$validation_loss
  least <- loss_at(best)
  for (name in names(choices)) {
    start <- best[[name]]
    for (values in list(rev(choices[[name]][choices[[name]] < start]), choices[[name]][choices[[name]] > start])) {
      for (value in values) {
        if ((loss <- loss_at(settings <- replace(best, name, value))) >= least) break
        best <- settings
        least <- loss
      }
      if (best[[name]] != start) break
    }
  }
  best
}

lasso_score <- function(settings) {
  predict(do.call(lasso, c(settings, folds = 10)), x, covar.row = settings$unpenalised, proba = FALSE)
}

people <- bigreadr::fread2(paste0(args[2], ".people.tsv"))
x <- bytes("cohort", nrow(people))
y <- people$y
is_binary <- all(y %in% 1:2)
training <- which(people$training == 1)
covariates <- as.matrix(people[setdiff(names(people), c("IID", "y", "training"))])
typed <- which(!sites$ID %in% readLines(paste0(args[2], ".untyped")))
gwas <- read.delim(paste0(args[2], ".gwas.tsv"))
tables <- lapply(gwas$path, bigreadr::fread2)
sizes <- c(125, 250, 500, 1000, 2000, 4000, 8000, 16000, Inf)
ranked <- ranking()
plain <- tuned(list(size = 1000, power_scale = 0, unpenalised = covariates), list(size = sizes, power_scale = c(0, 0.5, 1)))
haudi <- tuned(c(plain, ratio = 1), list(ratio = c(0.5, 0.7, 1, 1.4, 2), size = sizes))
set.seed(1)
scores <- data.frame(IID = people$IID, lasso = lasso_score(plain), HAUDI = lasso_score(haudi),
                     LDpred2 = mixed(do.call(cbind, Map(ldpred2, gwas$population, tables))))
haudi$unpenalised <- cbind(covariates, scores$LDpred2)
scores$stack <- lasso_score(tuned(haudi, list(size = sizes)))
bigreadr::fwrite2(scores, paste0(args[2], ".peers.tsv"), sep = "\t")
