"""The folder in which a runner keeps trees, caches and finished wheels between builds."""
