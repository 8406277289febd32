"""Give containers the models and data sets that are mounted, and so are in no image."""
