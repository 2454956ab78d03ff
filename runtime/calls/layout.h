/* What entry.S and the C code agree on. */
#pragma once

#define STUB_COUNT 32768
#define STUB_BYTES 16

#ifdef __x86_64__
#define WORD_REGISTERS 6
#else
#define WORD_REGISTERS 8
#endif
#define FLOAT_REGISTERS 8

/* Offsets in struct call. */
#define CALL_WORDS 0
#define CALL_FLOATS 64
#define CALL_STACK 128
#define CALL_STACK_WORDS 136
#define CALL_REAL 144
#define CALL_RESULT 152
#define CALL_BYTES 176
