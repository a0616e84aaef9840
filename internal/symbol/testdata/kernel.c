// Stands in for a kernel image or, unlinked, a module. Each function is 64 bytes.
__asm__(".macro function name\n .globl \\name\n .type \\name, %function\n .size \\name, 64\n\\name:\n .skip 64\n.endm\n"
        ".text\n .globl _text\n_text:\n function first\n function second\n"
        ".section .init.text, \"ax\"\n function discarded\n"
        ".section .text.unlikely, \"ax\"\n .balign 256\n function rare\n");
