"""The one model of true classes, reporters and labels. docs/label-model.md has its equations."""
