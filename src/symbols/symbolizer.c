#include "symbols/symbolizer_kind.h"

bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, struct symbol_answer *answer)
{
    return symbolizer->lookup(symbolizer, address, answer);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (symbolizer)
        symbolizer->free(symbolizer);
}
