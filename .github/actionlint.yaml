self-hosted-runner:
  labels: [gfx906, gfx1010, gfx1150]
