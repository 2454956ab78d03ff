/* Histograms of the latency of sampled loads and stores, by the level that served them. */
#pragma once

#include "model/document.h"
#include "model/run.h"

void latencies_draw(struct document *drawings, const struct run *run);
