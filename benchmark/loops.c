// The loops of `scalar_ode` and `scalar_search`, for loops.py to time beside tf2hlo.
#include <math.h>
#include <stdint.h>

static double force(double t, double q, double p) { return -0.5 * p - sin(q) + 0.9 * cos(0.66 * t); }

void scalar_ode(const double *start, const double *end, double *result) {
  const double h = 0.01;
  double q = *start, p = 0;
  for (double t = 0; t < *end; t += h) {
    const double a = force(t, q, p), p_b = p + h / 2 * a;
    const double b = force(t + h / 2, q + h / 2 * p, p_b), p_c = p + h / 2 * b;
    const double c = force(t + h / 2, q + h / 2 * p_b, p_c), p_d = p + h * c;
    const double d = force(t + h, q + h * p_c, p_d);
    q += h / 6 * (p + 2 * p_b + 2 * p_c + p_d);
    p += h / 6 * (a + 2 * b + 2 * c + d);
  }
  result[0] = q, result[1] = p;
}

void scalar_search(const int32_t *values, const int32_t *limit, int32_t *result) {
  int32_t i = 1, total = 0;
  while (total < *limit) total += values[i++];
  result[0] = i, result[1] = total;
}
