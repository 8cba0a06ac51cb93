/* The difference equation a[0] out[n] = sum of b[k] in[n - k], less the sum of a[k] out[n - k] for k > 0. */
void lfilter(const double *in, double *out, int length, const double *a, const double *b, int order) {
  for (int n = 0; n < length; n++) {
    double sum = b[0] * in[n];
    for (int k = 1; k < order && k <= n; k++) sum += b[k] * in[n - k] - a[k] * out[n - k];
    out[n] = sum / a[0];
  }
}
