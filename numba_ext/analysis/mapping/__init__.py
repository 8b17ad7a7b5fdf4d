"""What decides how the work-items of a `Range` may and should be laid onto threads."""
