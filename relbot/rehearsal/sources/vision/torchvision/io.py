"""The miniature decodes no images, so that check is reported as untested."""
