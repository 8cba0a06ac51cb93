"""The real PyTorch, built by relbot. docs/development/real-build.md describes it."""
