// Symbols whose right names depend on the rules for aliases, labels and missing sizes. Each function is 16 bytes.
long labs(long);
long caller(long x) { return labs(x); }

__asm__(".section .text.rules, \"ax\"\n"
        ".macro function name, binding\n .\\binding \\name\n .type \\name, %function\n .size \\name, 16\n\\name:\n.endm\n"
        ".globl origin\norigin:\n"
        "function a_weak_one, weak\n function strong, local\n .skip 16\n"
        "function a_local_one, local\n function global, globl\n .skip 16\n"
        "function __underscores, globl\n function plain, globl\n .skip 16\n"
        "function brief, globl\n function lengthy, globl\n .skip 16\n"
        "function outer, globl\n .skip 8\ninner_label:\n .skip 8\n"
        ".skip 16\n"
        ".type sizeless, %function\nsizeless:\n .skip 16\n"
        "function _ZN5space4workEi, globl\n .skip 16\n"
        ".text\n");
