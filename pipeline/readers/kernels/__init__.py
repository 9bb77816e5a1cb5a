"""Read the AMD GPU kernels in programs, libraries, objects and code objects. No ROCm is needed.

`folders` finds the binaries, and `files` goes through them. For each, `containers` unwraps its *code objects*: ELF
files with the machine code for one architecture. `code_object` reads the kernels' figures from one, and `machine_code`
finds the functions that each kernel calls. `disassembly` turns those into text, where llvm-objdump is installed.

LLVM's pages AMDGPUUsage and ClangOffloadBundler specify the formats. Another vendor's binaries would need their own
entry in `containers` and their own counterpart of `code_object`.
"""
