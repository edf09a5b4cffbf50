#pragma once

#include <vector>

#include "analysis/pricing/processors.h"
#include "analysis/step/bound.h"
#include "analysis/step/work.h"

namespace tidemark {

/// What of a kernel's shapes decides how well it fills a GPU. The default is a kernel that fills it.
struct Geometry {
    std::vector<Product> products;  ///< They run in turn.
    int alignment = 16;             ///< The bytes to which all rows of the operands are aligned.
    double writtenBytes = 0;        ///< A tile is written only when its arithmetic is done.
    double channels = 0;            ///< Of a batch norm over planar images.
    double filterWidth = 0;         ///< Of a depthwise convolution.
};

struct KernelTime {
    double seconds = 0;
    Bound bound = Bound::Launch;
    double arithmeticSeconds = 0;
};

/// The longest of arithmetic, memory traffic and the launch itself.
KernelTime timeFor(const Device& device, const Work& work, DType computed, Bytes moved, const Geometry& geometry = {});

inline double secondsFor(const Device& device, const Work& work, DType computed, Bytes moved) {
    return timeFor(device, work, computed, moved).seconds;
}

}  // namespace tidemark
