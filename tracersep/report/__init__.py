"""The PDF reports. Importing one of these modules loads reportlab, which is slow, so callers import them late."""
