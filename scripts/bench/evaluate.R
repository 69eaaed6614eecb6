# evaluate's main figures in R, on two cores. It draws nothing, and resamples 100 times where evaluate does 1,000.
suppressMessages({library(pROC); library(data.table)})
args <- commandArgs(TRUE)
everyone <- as.data.frame(fread(args[1]))
scores <- grep("_SUM$", names(everyone), value = TRUE)
for (people in c(list(everyone), split(everyone, everyone$POP))) {
  y <- people[[args[2]]]
  x <- cbind(1, as.matrix(people[paste0("C", 1:10)]))
  if (args[2] == "D") {
    base <- glm.fit(x, y, family = binomial())
    curves <- parallel::mclapply(people[scores], function(score) {
      full <- glm.fit(cbind(x, score), y, family = binomial())
      for (top in c(20, 10, 5, 2, 1)) glm.fit(cbind(x, score > quantile(score, 1 - top / 100)), y, family = binomial())
      glm.fit(cbind(x, outer(findInterval(score, quantile(score, 1:4 / 5)), c(0, 1, 3, 4), "==")), y, family = binomial())
      ci.auc(roc(y, full$fitted.values, quiet = TRUE))
      roc(y, score, quiet = TRUE, ci = TRUE)
    }, mc.cores = 2)
    combn(curves, 2, function(pair) roc.test(pair[[1]], pair[[2]])$p.value)
  } else {
    parallel::mclapply(people[scores], function(score) {
      confint(lm(y ~ x + score - 1))
      cor.test(y, score)
      t.test(y[score > quantile(score, 0.9)], y[score <= quantile(score, 0.1)])$estimate
    }, mc.cores = 2)
    left <- qr.resid(qr(x), cbind(y, as.matrix(people[scores])))
    parallel::mclapply(1:100, function(resample) {
      rows <- sample(nrow(left), replace = TRUE)
      cor(left[rows, 1], left[rows, -1])^2
    }, mc.cores = 2)
  }
}
