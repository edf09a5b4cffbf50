#pragma once

#include "analysis/pricing/processors.h"
#include "analysis/step/work.h"

namespace tidemark {

/// How long one of PyTorch's CUDA kernels takes to go over `moved` bytes: the longer of what the memory and what the
/// multiprocessors need. On a card with much bandwidth, most are limited by the second.
double trafficSeconds(const Device& device, const Work& work, DType computed, double moved);

/// The same for a batch norm over planar images, which gives each channel to one block of threads.
double channelSeconds(const Device& device, const Work& work, DType computed, double moved, double channels);

}  // namespace tidemark
