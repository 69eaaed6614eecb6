# gps-tune's work in bigsnpr: 12 C+T scores and 7 LDpred2 scores, LD included. The arguments are the cohort's prefix,
# an output prefix, the threads, and a GWAS per trait. Writes each trait's index variants and everyone's scores.
suppressMessages(library(bigsnpr))
args <- commandArgs(TRUE)
prefix <- args[1]
cores <- as.integer(args[3])
cohort <- snp_attach(snp_readBed2(paste0(prefix, ".bed"), tempfile(), ncores = cores))
x <- cohort$genotypes
map <- cohort$map
training <- which(cohort$fam$sample.ID %in% readLines(paste0(prefix, ".train.ids")))
results <- lapply(args[-(1:3)], bigreadr::fread2)
usable <- which(!is.na(results[[1]]$BETA) & snp_MAF(x, training, ncores = cores) >= 0.001)

ld_scores <- c()
for (chrom in unique(map$chromosome)) {
  own <- usable[map$chromosome[usable] == chrom]
  part <- snp_cor(x, training, own, size = 3000, infos.pos = map$physical.pos[own], ncores = cores)
  if (length(ld_scores)) ld$add_columns(part, nrow(ld)) else ld <- as_SFBM(part, compact = TRUE)
  ld_scores <- c(ld_scores, Matrix::colSums(part^2))
}

for (trait in seq_along(results)) {
  gwas <- results[[trait]]
  z <- ifelse(is.na(gwas$BETA), 0, gwas$BETA / gwas$SE)
  index <- snp_clumping(x, map$chromosome, training, S = abs(z), thr.r2 = 0.2, size = 250,
                        infos.pos = map$physical.pos, exclude = setdiff(cols_along(x), usable), ncores = cores)
  thresholds <- -log10(c(1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6, 1e-7, 1e-8))
  clumped <- snp_PRS(x, gwas$BETA[index], ind.keep = index, lpS.keep = -log10(gwas$P[index]), thr.list = thresholds)
  effects <- data.frame(beta = gwas$BETA, beta_se = gwas$SE, n_eff = gwas$N)[usable, ]
  h2 <- snp_ldsc(ld_scores, length(usable), z[usable]^2, effects$n_eff, blocks = NULL)[["h2"]]
  grid <- expand.grid(p = c(1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001), h2 = max(h2, 0.001), sparse = FALSE)
  weights <- snp_ldpred2_grid(ld, effects, grid, ncores = cores)
  weights[is.na(weights)] <- 0
  scores <- cbind(clumped, big_prodMat(x, weights, ind.col = usable))
  write.table(scores, paste0(args[2], ".scores", trait), row.names = FALSE, col.names = FALSE)
  writeLines(map$marker.ID[index], paste0(args[2], ".index", trait))
}
