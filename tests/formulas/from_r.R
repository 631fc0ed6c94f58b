# Writes from_r.json, the values that test_against_r.py expects. The tests do not need R.
suppressMessages(for (name in c("MASS", "AER", "survey", "quantreg", "nnet", "splines", "jsonlite"))
  library(name, character.only = TRUE))
data(SwissLabor); data(PetersenCL); data(engel)
exact <- glm.control(1e-13, 100)
table_of <- function(fit, V = vcov(fit)) list(coef = coef(fit), std_err = sqrt(diag(V)))
tests_of <- function(table, columns) setNames(as.list(na.omit(table)[columns]), c("statistic", "df", "p_value"))
rows_of <- function(fit) lapply(list(
  deviance = residuals(fit, "deviance"), pearson = residuals(fit, "pearson"),
  leverage = hatvalues(fit), cooks_distance = cooks.distance(fit)), head, 5)

cars <- lm(mpg ~ factor(cyl) * wt + bs(hp, df = 4), mtcars, weights = gear)
breaks <- glm(breaks ~ wool * tension, poisson, warpbreaks, control = exact)
quasi <- update(breaks, family = quasipoisson)
cancer <- glm(cbind(ncases, ncontrols) ~ agegp + alcgp, quasibinomial, control = exact,
  transform(esoph, agegp = factor(agegp, ordered = FALSE), alcgp = as.character(alcgp)))
ozone <- glm(Ozone ~ log(Wind) + Temp, Gamma("log"), airquality, control = exact)
labour <- glm(participation ~ income + age * foreign, binomial("probit"), SwissLabor, control = exact)
days <- glm.nb(Days ~ Sex + Age + Eth + Lrn, quine, control = exact)
firms <- lm(y ~ x, PetersenCL)
sampled <- function(id) svyglm(participation ~ income + youngkids + foreign, family = quasibinomial,
  svydesign(id, weights = ~education, data = SwissLabor), control = exact)
homes <- polr(Sat ~ Infl + Type + Cont, housing, Freq, control = list(reltol = 1e-14))
kinds <- multinom(Sat ~ Infl + Cont, housing, Freq, reltol = 1e-14, trace = FALSE)
food <- summary(rq(foodexp ~ income, 0.75, engel), se = "ker")$coefficients
aliased <- lm(mpg ~ wt + I(2 * wt) + hp, mtcars)
new <- data.frame(cyl = c(4, 8), wt = c(2, 4), hp = c(100, 200))

write_json(digits = 12, auto_unbox = TRUE, pretty = TRUE, na = "null", path = "from_r.json", list(
  source = c(R.version.string, sapply(c("sandwich", "survey", "car", "quantreg", "MASS", "nnet"),
    function(name) paste(name, packageVersion(name)))),
  cars = c(table_of(cars), loglik = logLik(cars), r_squared = summary(cars)$r.squared),
  cars_hc1 = table_of(cars, vcovHC(cars, "HC1")), cars_hc3 = table_of(cars, vcovHC(cars, "HC3")),
  cars_anova = tests_of(Anova(cars), c(3, 2, 4)), cars_rows = rows_of(cars),
  cars_nested = tests_of(anova(update(cars, . ~ wt), cars), c(5, 3, 6)),
  cars_confidence = unname(predict(cars, new, interval = "confidence")),
  cars_prediction = unname(predict(cars, new, interval = "prediction", weights = 1)),
  breaks = c(table_of(breaks), aic = AIC(breaks), df_resid = df.residual(breaks)),
  breaks_hc3 = table_of(breaks, vcovHC(breaks, "HC3")),
  breaks_anova = tests_of(Anova(breaks), 1:3), breaks_rows = rows_of(breaks),
  breaks_nested = tests_of(anova(update(breaks, . ~ wool), breaks, test = "Chisq"), c(4, 3, 5)),
  quasi = c(table_of(quasi), list(p_value = coef(summary(quasi))[, 4])),
  quasi_anova = tests_of(Anova(quasi, test = "F"), c(3, 2, 4)),
  cancer = c(table_of(cancer), dispersion = summary(cancer)$dispersion, deviance = deviance(cancer)),
  ozone = c(table_of(ozone), aic = AIC(ozone), n_rows = nobs(ozone)), ozone_rows = rows_of(ozone),
  labour = table_of(labour), labour_hc1 = table_of(labour, vcovHC(labour, "HC1")),
  labour_anova = tests_of(Anova(labour), 1:3), labour_rows = rows_of(labour),
  labour_wald = tests_of(Anova(labour, test = "Wald", vcov. = vcovHC(labour, "HC1")), c(2, 1, 3)),
  days = c(table_of(days), aic = AIC(days)), days_anova = tests_of(Anova(days), 1:3),
  firms = table_of(firms, vcovCL(firms, ~firm)),
  firms_and_years = table_of(firms, vcovCL(firms, ~firm + year)),
  sampled = c(table_of(sampled(~1)), list(p_value = coef(summary(sampled(~1)))[, 4])),
  sampled_by_age = c(table_of(sampled(~age)), list(p_value = coef(summary(sampled(~age)))[, 4])),
  homes_anova = tests_of(Anova(homes), 1:3), homes_fitted = unname(head(fitted(homes), 4)),
  kinds = list(coef = unname(coef(kinds)), std_err = unname(summary(kinds)$standard.errors)),
  food = list(coef = food[, 1], std_err = food[, 2], p_value = food[, 4]),
  aliased = table_of(aliased)
))
