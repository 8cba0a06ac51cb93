"""The real PyTorch, built by relbot. docs/real-build.md describes it."""
