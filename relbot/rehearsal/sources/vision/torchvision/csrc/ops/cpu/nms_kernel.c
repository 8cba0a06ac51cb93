static double overlap(double start_a, double end_a, double start_b, double end_b) {
  double length = (end_a < end_b ? end_a : end_b) - (start_a > start_b ? start_a : start_b);
  return length > 0 ? length : 0;
}

static double area(const double *box) { return (box[2] - box[0]) * (box[3] - box[1]); }

/* `order` lists the boxes, best first. Those that are kept move to its front; returns how many. */
int nms(const double *boxes, int *order, int count, double threshold) {
  int kept = 0;
  for (int next = 0; next < count; next++) {
    const double *a = boxes + 4 * order[next];
    int suppressed = 0;
    for (int earlier = 0; earlier < kept && !suppressed; earlier++) {
      const double *b = boxes + 4 * order[earlier];
      double shared = overlap(a[0], a[2], b[0], b[2]) * overlap(a[1], a[3], b[1], b[3]);
      suppressed = shared > threshold * (area(a) + area(b) - shared);
    }
    if (!suppressed) order[kept++] = order[next];
  }
  return kept;
}
