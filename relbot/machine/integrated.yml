# GPUs that are part of a processor. The kernel's topology tells them from cards only up to Raven.
[gfx700, gfx703, gfx705, gfx801, gfx810, gfx902, gfx909, gfx90c, gfx1013, gfx1033, gfx1035, gfx1036, gfx1037,
 gfx1103, gfx1150, gfx1151, gfx1152, gfx1153]
