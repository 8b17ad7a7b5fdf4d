"""LLVM IR in, SPIR-V out, with every workaround that LLVM's SPIR-V back end needs."""
