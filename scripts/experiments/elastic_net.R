# Rscript elastic_net.R PREFIX PEOPLE: fits the people whose PREFIX.y is not NA, and predicts everyone.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(suffix) paste0(arguments[1], suffix)
x <- matrix(as.numeric(readBin(path(".x"), "raw", file.size(path(".x")))), as.integer(arguments[2]))
y <- scan(path(".y"), quiet = TRUE)
set.seed(1)
fit <- cv.glmnet(x[!is.na(y), ], y[!is.na(y)], alpha = 0.5, nfolds = 5)
write(predict(fit, x, s = "lambda.min"), path(".predicted"), ncolumns = 1)
