# cv.glmnet over slaPRS's grid: each threshold's columns, 11 alphas, 10 folds, 20 lambdas.
library(glmnet)
prefix <- commandArgs(TRUE)[1]
numbers <- function(path) readBin(path, "double", file.size(path) / 8)
y <- numbers(paste0(prefix, ".y"))
for (path in Sys.glob(paste0(prefix, ".x?"))) {
  x <- matrix(numbers(path), length(y))
  parallel::mclapply(0:10 / 10, function(alpha) {
    min(cv.glmnet(x, y, alpha = alpha, nfolds = 10, nlambda = 20, lambda.min.ratio = 0.01)$cvm)
  }, mc.cores = 2)
}
