"""The PDF reports. Most of these modules load reportlab, which is slow, so callers import them late."""
