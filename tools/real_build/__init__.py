"""The build of the real PyTorch: see docs/development/real-build.md."""
