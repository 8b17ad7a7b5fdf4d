"""From a compiled kernel to the forms that run: proofs about a launch, and the checks they save."""
