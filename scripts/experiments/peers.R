# The outside peers on one trait: LDpred2 mixed over populations, and bigstatsr's lasso with and without HAUDI's
# columns. The arguments are the prefix of the genotypes that peers.py exported, that of the trait, and the methods.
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
    # The mosaics have no LD beyond 0.25 cM, so a wider window would only add noise.
    positions <- 1000 * sites[[1]] + scan(paste0(args[1], ".cm"), quiet = TRUE)
    saveRDS(list(usable = usable, r = snp_cor(panel, ind.col = usable, size = 0.3 / 1000, infos.pos = positions[usable])), path)
  }
  readRDS(path)
}

correlations <- function(scores) {
  left <- qr.resid(qr(cbind(1, covariates[training, ])), cbind(y, scores)[training, ])
  suppressWarnings(cor(left[, 1], left[, -1]))
}

ldpred2 <- function(population, path) {
  gwas <- bigreadr::fread2(path)
  ld <- ld_of(population)
  rows <- which(!is.na(gwas$BETA[ld$usable]) & ld$usable %in% typed)
  r <- ld$r[rows, rows]
  effects <- with(gwas[ld$usable[rows], ], data.frame(beta = BETA, beta_se = SE, n_eff = N))
  h2 <- max(snp_ldsc(Matrix::colSums(r^2), length(rows), (effects$beta / effects$beta_se)^2, effects$n_eff, blocks = NULL)[["h2"]], 0.01)
  r <- as_SFBM(r, compact = TRUE)
  grid <- expand.grid(p = c(0.1, 0.03, 0.01, 0.003, 0.001), h2 = h2, sparse = FALSE)
  auto <- snp_ldpred2_auto(r, effects, h2, c(0.003, 0.03), 100, 100, allow_jump_sign = FALSE, shrink_corr = 0.95)
  weights <- cbind(snp_ldpred2_grid(r, effects, grid), rowMeans(sapply(auto, `[[`, "beta_est")))
  weights[is.na(weights)] <- 0
  scores <- big_prodMat(x, weights, ind.col = ld$usable[rows])
  scores[, which.max(abs(correlations(scores)))]
}

lasso <- function(columns, factors) {
  left <- qr.resid(qr(cbind(1, covariates[training, ])), y[training])
  fit <- big_spLinReg(x, left, training, columns, pf.X = factors, K = 5, nlambda = 60, lambda.min.ratio = 0.01,
                      nlam.min = 10, n.abort = 4, warn = FALSE)
  list(loss = summary(fit)$validation_loss, score = predict(fit, x))
}

# HAUDI is run on screened variants: on all of them one lasso takes over seven minutes. The external GWAS screen them,
# which tells the lasso more than the cohort alone could, and leaks nothing into its cross-validation.
screened <- function() {
  z <- sapply(gwas$path, function(path) with(bigreadr::fread2(path), ifelse(is.na(BETA), 0, BETA / SE)))
  evidence <- rowSums(z^2)
  candidates <- head(intersect(order(-evidence), typed), 8000)
  index <- snp_clumping(x, rep(sites[[1]], length.out = ncol(x)), head(training, 1000), rep(evidence, length.out = ncol(x)), 0.5,
                        infos.pos = rep(sites$POS, length.out = ncol(x)), exclude = setdiff(cols_along(x), candidates))
  sort(head(index[order(-evidence[index])], 2000))
}

people <- bigreadr::fread2(paste0(args[2], ".people.tsv"))
x <- bytes("cohort", nrow(people))
y <- people$y
training <- which(people$training == 1)
covariates <- as.matrix(people[setdiff(names(people), c("IID", "y", "training"))])
typed <- which(!sites$ID %in% readLines(paste0(args[2], ".untyped")))
gwas <- read.delim(paste0(args[2], ".gwas.tsv"))
delayedAssign("chosen", screened())
methods <- list(
  LDpred2 = function() {
    scores <- mapply(ldpred2, gwas$population, gwas$path)
    scores %*% lm.fit(cbind(scores, 1, covariates)[training, ], y[training])$coefficients[seq_len(ncol(scores))]
  },
  lasso = function() lasso(chosen, rep(1, length(chosen)))$score,
  HAUDI = function() {
    minor <- as.vector(outer(chosen, seq(nrow(sites), ncol(x) - 1, nrow(sites)), "+"))
    fits <- lapply(c(1, 1.5), function(ratio) lasso(c(chosen, minor), rep(c(1, ratio), c(length(chosen), length(minor)))))
    fits[[which.min(sapply(fits, `[[`, "loss"))]]$score
  }
)
for (name in args[-(1:2)]) {
  set.seed(1)
  print(system.time(writeLines(format(methods[[name]]()), paste0(args[2], ".", name))))
}
