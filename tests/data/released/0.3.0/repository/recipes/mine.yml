amends: gfx906
rules:
  - id: wrong-group-norm
    reroutes:
      operator: [native_group_norm, native_group_norm_backward]
      dtypes: float16
      remedy: wider-type
      reason: The FP16 kernel gives NaN for large images.
    refused: {operator: median, reason: It hangs the card.}
