"""A stand-in for the parts of Google Cloud that ablate uses. See docs/cloud-commands.md."""
